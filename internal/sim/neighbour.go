package sim

// neighbour is another tool's export on a target's port.
type neighbour struct{}
