"""What a stream needs beyond the stages: time order, emitters' life cycle, provisional views."""
