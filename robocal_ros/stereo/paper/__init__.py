"""The paper's network from pixels to a point, and the genetic searches for it."""
