package figures

// The rows.
const (
	Ramswap    = "ramswap"
	Latency    = "ramswap, latency"
	Throughput = "ramswap, throughput"
	Debian12   = "ramswap, Debian 12"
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

	Alone  = "alone"
	Beside = "beside a thrasher"

	Few      = "20 clients"
	Many     = "200 clients"
	Serial   = "one at a time"
	Parallel = "in parallel"
)

// Peers are the other stock ways to swap.
var Peers = []string{ByHand, NVMe, NBD}

// The works, each with its unit.
const (
	InOrder       = "witness in order, s"
	Shuffled      = "witness shuffled, s"
	ShuffledP99   = "witness shuffled, p99 fault, ms"
	Redis         = "Redis at half its memory, s"
	RedisP99      = "Redis, p99 request, ms"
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

	Sharing = "two clients, witness in order, s"

	ServedEarly = "disks not begun when the first was exported"
	Allocation  = "allocating four disks, s"
)

// ScaleCommands are the target's commands that are timed with few and many clients.
var ScaleCommands = []string{"apply", "status", "metrics"}

// TimeOf is the work for how long one of them takes.
func TimeOf(command string) string { return command + ", s" }

// MemoryOf is the work for its peak memory.
func MemoryOf(command string) string { return command + ", peak MiB" }

// ProfileOf is the work whose rows are the places where a client's CPU spent its time.
func ProfileOf(run string) string { return "profile of " + run + ", s" }
