//go:build !sabotage_kill

package sabotage

// Step does nothing.
func Step(string) {}
