"""What the overhead and the mirror camera share: finding the lines of a field, and fitting any camera to them.

A *marking* is a line or an arc of the field's file. A *line point* is a point on a bright line in the image. A *stroke*
is a run of line points that continue one another. A *residual* is the distance of a line point from its marking.

Residuals are measured in pixels, in which a line point's error is the same everywhere. In metres, a camera that shrinks
the world would fit best. Limits are stated in *reference pixels*, so that they hold at any resolution: each kind of
camera has an image of reference size, and `pixel_scale` is the number of real pixels in one of its pixels.
"""
