//go:build sabotage_rules

package sabotage

// Removed is the rule that a test has taken out.
var Removed Rule

// Without reports whether a rule has been taken out.
func Without(rule Rule) bool { return rule == Removed }
