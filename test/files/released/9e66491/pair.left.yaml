# Written by robocal. Keep the last line: it shows that the file is whole.
image_width: 640
image_height: 480
camera_name: left
camera_matrix:
  rows: 3
  cols: 3
  data: [524.8232460156072, 0.0, 324.4794634928963, 0.0, 524.821050333011, 236.1849900865637,
    0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.24002360131311395, 0.0799817452795199, 0.0007916646016803695, -0.000499624219247631,
    0.0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [0.9999999999110998, -1.0192536338376406e-05, 8.597251752120995e-06, 1.0209289072369569e-05,
    0.9999980969971572, -0.0019508710451622627, -8.57735106750606e-06, 0.001950871132760658,
    0.9999980970123156]
projection_matrix:
  rows: 3
  cols: 4
  data: [527.3782788571739, 0.0, 328.55261994753465, 0.0, 0.0, 527.3782788571739,
    240.71246926427946, 0.0, 0.0, 0.0, 1.0, 0.0]
pose:
  frame_id: left
  position: [0.0, 0.0, 0.0]
  orientation: [0.0, 0.0, 0.0, 1.0]
# end
