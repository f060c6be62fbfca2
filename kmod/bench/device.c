// SPDX-License-Identifier: GPL-2.0-only
/* /dev/wisp_bench, through which `wisp bench` runs its kernel loops. */
#include <linux/capability.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>
#include <wisp/release.h>

#include "loop.h"
#include "store.h"

static int run_loop(const void __user *from)
{
	struct wisp_bench_loop loop;

	if (copy_from_user(&loop, from, sizeof(loop)))
		return -EFAULT;
	return wisp_bench_loop(&loop);
}

static int attach_store(const struct file *file, const void __user *from)
{
	struct wisp_bench_tracepoint tracepoint;

	if (copy_from_user(&tracepoint, from, sizeof(tracepoint)))
		return -EFAULT;
	if (!memchr(tracepoint.name, 0, sizeof(tracepoint.name)))
		return -EINVAL;
	return wisp_bench_store_attach(file, tracepoint.name);
}

static int count_stores(void __user *to)
{
	struct wisp_bench_totals totals = { .hits = wisp_bench_store_hits() };

	return copy_to_user(to, &totals, sizeof(totals)) ? -EFAULT : 0;
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	switch (command) {
	case WISP_BENCH_LOOP:
		return run_loop((void __user *)argument);
	case WISP_BENCH_ATTACH:
		return attach_store(file, (void __user *)argument);
	case WISP_BENCH_COUNT:
		return count_stores((void __user *)argument);
	default:
		return -ENOTTY;
	}
}

static int device_open(struct inode *inode, struct file *file)
{
	return capable(CAP_SYS_ADMIN) ? 0 : -EPERM;
}

static int device_release(struct inode *inode, struct file *file)
{
	wisp_bench_store_detach(file);
	return 0;
}

static const struct file_operations operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = WISP_BENCH_NAME,
	.fops = &operations,
	.mode = 0600,
};

static int __init wisp_bench_init(void)
{
	int err = wisp_bench_store_init();

	if (err)
		return err;
	err = misc_register(&device);
	if (err)
		wisp_bench_store_exit();
	return err;
}

static void __exit wisp_bench_exit(void)
{
	misc_deregister(&device);
	wisp_bench_store_exit();
}

module_init(wisp_bench_init);
module_exit(wisp_bench_exit);
MODULE_DESCRIPTION("Kernel loops and a bare store for wisp bench");
MODULE_LICENSE("GPL");
MODULE_VERSION(WISP_RELEASE);
