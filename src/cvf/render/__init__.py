"""The renderer. A frame is a stack of layers, each sampled once from its own pixels and laid over those behind it."""

from cvf.render.compositing import as_pixels, draw, render
from cvf.render.layer import Box, Layer, every_nth_pixel
from cvf.render.sampling import keeping_detail
from cvf.render.warp_and_paint import HaoMaps, WarpAndPaint, hao_maps
