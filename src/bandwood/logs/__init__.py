"""Logs of what was shown and how it paid off."""

from bandwood.logs.log import Log, LogBatch, open_log
from bandwood.logs.overlap import fitted_share
from bandwood.logs.roles import LogColumns, NoRewards
from bandwood.logs.warm import warm_start

__all__ = ["Log", "LogBatch", "LogColumns", "NoRewards", "fitted_share", "open_log", "warm_start"]
