"""What would rehit save on this log?"""

from rehit.replay.driver import replay
from rehit.replay.entry import Entry
from rehit.replay.result import Result

__all__ = ["Entry", "Result", "replay"]
