"""Running totals along one axis: in blocks on any device, or in one pass where that is safe."""
