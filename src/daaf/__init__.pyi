# The public names. `__init__.py` reads this file, which must use imports of the form `from .`.

from . import align as align
from . import io as io
from . import nn as nn
from .align import Rig as Rig
from .align import find_rig as find_rig
from .errors import AlignmentError as AlignmentError
from .errors import DaafError as DaafError
from .errors import DaafWarning as DaafWarning
from .errors import InputError as InputError
from .errors import MissingExtraError as MissingExtraError
from .errors import ModelError as ModelError
from .errors import NoDegreesWarning as NoDegreesWarning
from .errors import OutputError as OutputError
from .evaluation import score as score
from .evaluation import score_folders as score_folders
from .fuser import Fuser as Fuser
from .fuser import fuse as fuse
from .jobs.degrade import degrade_folder as degrade_folder
from .jobs.export import export as export
from .jobs.folders import fuse_folders as fuse_folders
from .jobs.layers import write_layers as write_layers
from .jobs.measure import measure_regions as measure_regions
from .jobs.mosaic import fuse_mosaic as fuse_mosaic
from .jobs.pair import fuse_file as fuse_file
from .jobs.report import write_report as write_report
from .jobs.restore import restore as restore
from .jobs.video import fuse_video as fuse_video
from .settings import Settings as Settings
from .stream import Stream as Stream
from .synthetic.demo import day_scene as day_scene
from .synthetic.demo import night_scene as night_scene
from .thermography.highlight.targets import Target as Target
from .training.train import train as train

__version__: str
