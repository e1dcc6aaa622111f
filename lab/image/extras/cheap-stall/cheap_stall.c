// SPDX-License-Identifier: GPL-2.0
/*
 * While dm-multipath has no path, a kernel worker retries the queued I/O without a break. That costs the machine a whole
 * core for each stalled guest. This module has the worker halt the CPU before each try. To the guest the worker is as
 * busy as ever, since it gives way only when the scheduler asks, but the emulator can sleep.
 */
#include <linux/jiffies.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/sched.h>

#define LONGEST_HALT_MS 40

static int halt_before_retry(struct kprobe *probe, struct pt_regs *registers)
{
	unsigned long end = jiffies + msecs_to_jiffies(LONGEST_HALT_MS);

	while (!irqs_disabled() && !need_resched() && time_before(jiffies, end))
		asm volatile("hlt" ::: "memory");
	return 0;
}

static struct kprobe retry = {
	.symbol_name = "dm_multipath:process_queued_bios",
	.pre_handler = halt_before_retry,
};

static int __init cheap_stall_init(void)
{
	return register_kprobe(&retry);
}

module_init(cheap_stall_init);
MODULE_DESCRIPTION("Let the emulator sleep while dm-multipath retries");
MODULE_LICENSE("GPL");
