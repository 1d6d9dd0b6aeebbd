"""From a photo and paths to layers: outline what is dragged, fill the gap behind it, pose it, and move the camera."""

from cvf.scene.camera import CameraMove, check_camera, common_motion
from cvf.scene.layered_photo import LayeredPhoto
from cvf.scene.outlines import DraggedObject, Outliner, find_objects
