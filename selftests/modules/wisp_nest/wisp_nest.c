// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fires numbered events, and breaks into their writers. Writing "COUNT POINT" to the parameter
 * "fire" fires COUNT events of level 0. Whenever a writer of a build with race points comes to
 * POINT, an event of the next level interrupts it: level 1 from an interrupt, level 2 from an NMI,
 * and the rest by a plain call, as a fault inside a probe would. "fired" counts each level.
 */
#include <linux/irq_work.h>
#include <linux/module.h>

#ifdef CONFIG_X86
#include <asm/apic.h>
#include <asm/nmi.h>
#endif

#define CREATE_TRACE_POINTS
#include "wisp_nest.h"

#define LEVELS 5

static unsigned int fired[LEVELS];
module_param_array(fired, uint, NULL, 0444);

static int chosen_point;
static int firing_cpu = -1;
static int level = -1;
static bool interrupted[LEVELS];
static bool awaited;

static void fire_next_level(void)
{
	int mine = ++level;

	interrupted[mine] = false;
	barrier();
	trace_wisp_nest(mine, fired[mine]++);
	barrier();
	level--;
}

static void fire_awaited(void)
{
	WRITE_ONCE(awaited, false);
	fire_next_level();
}

static void on_interrupt(struct irq_work *work)
{
	fire_awaited();
}

static struct irq_work interrupt = IRQ_WORK_INIT_HARD(on_interrupt);

#ifdef CONFIG_X86
static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	if (!READ_ONCE(awaited) || smp_processor_id() != firing_cpu)
		return NMI_DONE;
	fire_awaited();
	return NMI_HANDLED;
}

#define send_nmi() apic->send_IPI_mask(cpumask_of(firing_cpu), NMI_VECTOR)
#define take_nmis() register_nmi_handler(NMI_LOCAL, on_nmi, 0, "wisp_nest")
#define leave_nmis() unregister_nmi_handler(NMI_LOCAL, "wisp_nest")
#else
#define send_nmi() fire_awaited()
#define take_nmis() 0
#define leave_nmis()
#endif

static void at_race_point(int point)
{
	if (point != chosen_point || raw_smp_processor_id() != READ_ONCE(firing_cpu) || level < 0 ||
	    level == LEVELS - 1 || interrupted[level] || (!level && irqs_disabled()))
		return;
	interrupted[level] = true;
	WRITE_ONCE(awaited, true);
	if (level == 0)
		irq_work_queue(&interrupt);
	else if (level == 1)
		send_nmi();
	else
		fire_awaited();
	while (READ_ONCE(awaited))
		cpu_relax();
}

/* The parameters' lock keeps a second caller out. */
static int fire(const char *text, const struct kernel_param *parameter)
{
	void (**hook)(int point) = NULL;
	unsigned int count;

	chosen_point = -1;
	if (sscanf(text, "%u %d", &count, &chosen_point) < 1)
		return -EINVAL;
	if (chosen_point >= 0) {
		hook = symbol_get(wisp_race_hook);
		if (!hook)
			return -ENOENT;
		WRITE_ONCE(*hook, at_race_point);
	}
	memset(fired, 0, sizeof(fired));
	while (count--) {
		WRITE_ONCE(firing_cpu, get_cpu());
		fire_next_level();
		WRITE_ONCE(firing_cpu, -1);
		put_cpu();
		cond_resched();
	}
	if (hook) {
		WRITE_ONCE(*hook, NULL);
		synchronize_rcu();
		symbol_put(wisp_race_hook);
	}
	return 0;
}

static const struct kernel_param_ops fire_ops = { .set = fire };
module_param_cb(fire, &fire_ops, NULL, 0200);

static int __init nest_init(void)
{
	return take_nmis();
}

static void __exit nest_exit(void)
{
	leave_nmis();
	irq_work_sync(&interrupt);
}

module_init(nest_init);
module_exit(nest_exit);

MODULE_DESCRIPTION("Interrupts wisp's writers, for its tests");
MODULE_LICENSE("GPL");
