# Written by robocal. Keep the last line: it shows that the file is whole.
image_width: 640
image_height: 480
camera_name: lens
camera_matrix:
  rows: 3
  cols: 3
  data: [524.838990181869, 0.0, 324.4495342340964, 0.0, 524.8398618399955, 236.20806063290183,
    0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2400582403067207, 0.08000573261793564, 0.000796728103112773, -0.0005061617319281562,
    0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [524.838990181869, 0.0, 324.4495342340964, 0.0, 0.0, 524.8398618399955, 236.20806063290183,
    0.0, 0.0, 0.0, 1.0, 0.0]
# end
