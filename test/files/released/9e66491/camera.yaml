# Written by robocal. Keep the last line: it shows that the file is whole.
image_width: 800
image_height: 600
camera_name: overhead
camera_matrix:
  rows: 3
  cols: 3
  data: [444.14593311592023, 0.0, 397.2319372235157, 0.0, 444.1453691131798, 302.39011025807775,
    0.0, 0.0, 1.0]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.09508427532550269, 0.015543106567741974, -4.2824639333639586e-05, -8.331906645236151e-05,
    0.005740367316783416]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]
projection_matrix:
  rows: 3
  cols: 4
  data: [444.14593311592023, 0.0, 397.2319372235157, 0.0, 0.0, 444.1453691131798,
    302.39011025807775, 0.0, 0.0, 0.0, 1.0, 0.0]
pose:
  frame_id: field
  position: [0.00693929543578975, -0.12052847119693136, 6.000000023845468]
  orientation: [0.9999210839184047, 0.007487795904491914, -0.00013541568667815507,
    -0.010086650114223852]
format_version: 1
report:
  error: 0.03895
  ground_error: 0.00057
  uncertainty: 0.00112
  explained: 1.0
  missing: 0.0
  part: whole
  lens: from the lines
  height: given
  assumed: []
# end
