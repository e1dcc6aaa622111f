//go:build !sabotage_rules

package sabotage

// Without is false of every rule.
func Without(Rule) bool { return false }
