// Package sabotage plants faults in test-only builds, for the lab's scenarios to meet.
// The switches are behind build tags, so a package never contains the code that they guard.
package sabotage
