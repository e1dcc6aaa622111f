package figures

// The rows.
const (
	Ramswap    = "ramswap"
	Latency    = "ramswap, latency"
	Throughput = "ramswap, throughput"
	Debian12   = "ramswap, Debian 12"
	Compress   = "ramswap, compress"
	ByHand     = "SRP by hand"
	NVMe       = "NVMe over RDMA"
	NBD        = "NBD over TCP"

	BareDisk = "bare tuned disk"
	Link     = "perftest"
	Fio      = "fio"
	Command  = "ramswap-client bench"

	Plain     = "plain"
	Encrypted = "encrypted"
	Allowed   = "plain plus the cipher"
	Mirror    = "mirror"
	Filling   = "mirror, filling"
	Paced     = "mirror, filling at 2 MiB/s"

	LocalCopy    = "local copy"
	LocalFilling = "local copy, filling"
	TwoPaths     = "two paths"

	Untouched = "not offloaded"
	TMO       = "TMO's law"

	FewGroups  = "100 cgroups"
	ManyGroups = "1,000 cgroups"

	Alone  = "alone"
	Beside = "beside a thrasher"

	Few      = "20 clients"
	Many     = "200 clients"
	Serial   = "one at a time"
	Parallel = "in parallel"
)

// Peers are the other stock ways to swap.
var Peers = []string{ByHand, NVMe, NBD}

// WithZswap is a peer's row with zswap turned on, and no other setting.
func WithZswap(row string) string { return row + ", zswap" }

// WithCipher is a row under dm-crypt.
func WithCipher(row string) string { return row + ", encrypted" }

// OnInfiniBand is a work on that fabric. The others are on Soft-RoCE.
func OnInfiniBand(work string) string { return "InfiniBand, " + work }

// The works, each with its unit.
const (
	InOrder       = "witness in order, s"
	Shuffled      = "witness shuffled, s"
	ShuffledP99   = "witness shuffled, p99 fault, ms"
	Redis         = "Redis at half its memory, s"
	RedisP99      = "Redis, p99 request, ms"
	Sort          = "sort at half its memory, s"
	WriteCommands = "in order, commands per MiB out"
	ReadCommands  = "in order, commands per MiB in"
	Registrations = "in order, registrations per MiB"

	SmallReads  = "4 KiB reads/s"
	SmallWrites = "4 KiB writes/s"
	LargeReads  = "512 KiB reads, MiB/s"
	LargeWrites = "512 KiB writes, MiB/s"

	LiveReads    = "live swap, read, MiB/s"
	LiveWrites   = "live swap, write, MiB/s"
	LivePageRead = "live swap, read of one page, ms"
	LiveFault    = "live swap, median fault, ms"
	LiveSeconds  = "live swap, whole command, s"

	LayerPaging   = "layers, witness in order, s"
	LayerCommands = "layers, commands per MiB out"
	LayerSmall    = "layers, 4 KiB reads/s"
	LayerLarge    = "layers, 512 KiB reads, MiB/s"
	FillSpeed     = "layers, fill under paging, MiB/s"

	CopyPaging = "copies and paths, witness in order, s"
	CopySmall  = "copies and paths, 4 KiB reads/s"
	CopyLarge  = "copies and paths, 512 KiB reads, MiB/s"

	Offloaded         = "cold Redis, memory offloaded in 10 min, %"
	OffloadTime       = "cold Redis, until half was offloaded, s"
	OffloadWaiting    = "cold Redis, waiting, % of the time"
	OffloadThroughput = "cold Redis, requests/s"
	MovedAtFirst      = "its hot set moves, requests/s at first"
	MovedLater        = "its hot set moves, requests/s in 2 min"

	Sharing = "two clients, witness in order, s"

	ServedEarly = "disks not begun when the first was exported"
	Allocation  = "allocating four disks, s"
)

// ScaleCommands are the target's commands that are timed with few and many clients.
var ScaleCommands = []string{"apply", "status", "metrics"}

// CgroupPrograms are measured with few and many cgroups.
var CgroupPrograms = []string{"top", "offloader"}

// CPUOf is the work for the CPU time that one of those takes.
func CPUOf(program string) string { return program + ", CPU s" }

// TimeOf is the work for how long a command takes.
func TimeOf(command string) string { return command + ", s" }

// MemoryOf is the work for its peak memory.
func MemoryOf(command string) string { return command + ", peak MiB" }

// ProfileOf is the work whose rows are the places where a client's CPU spent its time.
func ProfileOf(run string) string { return "profile of " + run + ", s" }
