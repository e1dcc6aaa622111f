// Package sabotage switches safeguards off in test-only builds, to show that the lab's scenarios can fail.
// The switches are constants behind build tags, so a package never contains the code that they guard.
package sabotage
