from .arithmetics import in_arithmetic, joined_arithmetics
from .arrays import checked_numbers, read_npy
from .box import BoxInstance
from .builtin import BuiltinInstance
from .catalogue import IMAGE_SHAPE, Architecture, BuiltinNetwork, Convolution, load_pool
from .dataset import Dataset, Labels
from .digests import digest, external_weights_digest, instance_digests
from .drawn import FAMILIES
from .export import to_onnx
from .families import draw_instances, generate
from .fitting import fit
from .folder import check_unused, make_folder, write_drawn_folder
from .instance import Instance
from .loading import SUITES, arithmetic_of_suites, is_built_in_suite, load_suite, unique_names
from .neighbourhood import Neighbourhood, around_image
from .opening import open_source, read_data
from .reading import Reading
from .rows import Rows
from .source import Source, Wish
from .suites import RECIPES, make_suite
from .tasks import classification_of, threshold_of
from .tiny import TABULAR_DIRECTORY, TABULAR_SUITES, tiny_instance
from .varied import VARIED_FAMILIES

__all__ = [
    "FAMILIES",
    "IMAGE_SHAPE",
    "RECIPES",
    "SUITES",
    "TABULAR_DIRECTORY",
    "TABULAR_SUITES",
    "VARIED_FAMILIES",
    "Architecture",
    "BoxInstance",
    "BuiltinInstance",
    "BuiltinNetwork",
    "Convolution",
    "Dataset",
    "Instance",
    "Labels",
    "Neighbourhood",
    "Reading",
    "Rows",
    "Source",
    "Wish",
    "arithmetic_of_suites",
    "around_image",
    "check_unused",
    "checked_numbers",
    "classification_of",
    "digest",
    "draw_instances",
    "external_weights_digest",
    "fit",
    "generate",
    "in_arithmetic",
    "instance_digests",
    "is_built_in_suite",
    "joined_arithmetics",
    "load_pool",
    "load_suite",
    "make_folder",
    "make_suite",
    "open_source",
    "read_data",
    "read_npy",
    "threshold_of",
    "tiny_instance",
    "to_onnx",
    "unique_names",
    "write_drawn_folder",
]
