from gambol.formats.options import ReadOptions
from gambol.formats import bvh, units
def read(path, options):
    return units.standardise(bvh.parse(path.read_text()), None, None, None)
