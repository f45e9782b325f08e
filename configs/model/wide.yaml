# Train it through experiment=wide, which also weights its losses.
kind: wide
base: convnext_pico.d1_in1k
size: ${data.size}
width: 192  # of a token
depth: 5
heads: 6
