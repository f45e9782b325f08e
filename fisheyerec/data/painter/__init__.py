"""The painter of the `lenses` protocol. Each part has its random choices, `draw_...`, and paints them."""
