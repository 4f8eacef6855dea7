"""Kinds of option that several commands take."""

from typing import Annotated

from cyclopts import Parameter, validators

from pdwkit.io.options import ReadOptions
from pdwkit.options import Options

Flag = Annotated[bool, Parameter(negative=())]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**32))]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading")]
Analysis = Annotated[Options, Parameter(name="*", group="Analysis")]
DEFAULT_READING, DEFAULT_ANALYSIS = ReadOptions(), Options()
