package sabotage

// Rule is a safety rule that the simulator must miss when it is taken out.
type Rule int

// The rules.
const (
	NoRule Rule = iota
	// LUNFence maps each new disk at a fresh LUN.
	LUNFence
	// Proof checks the stamps before a queue resumes.
	Proof
	// Handshake has the client read the target's bit after it has registered its key.
	Handshake
	// LastCopyRule drops a whole member only for another.
	LastCopyRule
	// DeletionCheck asks the disk whether anything lies on it before its port is deleted.
	DeletionCheck
	// PathFence ends a dead path's writes before the queue moves to another.
	PathFence
)
