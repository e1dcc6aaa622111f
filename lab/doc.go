// Package lab holds the scenarios that run the built packages on real kernels. They are behind the build
// tag "lab"; CONTRIBUTING.md says how to run them.
package lab
