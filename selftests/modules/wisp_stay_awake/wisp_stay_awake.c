// SPDX-License-Identifier: GPL-2.0-only
/* Keeps virtio devices out of a suspend: 9p, which holds a guest's files, does not survive one. */
#include <linux/module.h>
#include <linux/pci.h>

static void exempt_virtio(bool exempt)
{
	struct pci_dev *device = NULL;

	while ((device = pci_get_device(PCI_VENDOR_ID_REDHAT_QUMRANET, PCI_ANY_ID, device)))
		dev_pm_syscore_device(&device->dev, exempt);
}

static int __init wisp_stay_awake_init(void)
{
	exempt_virtio(true);
	return 0;
}

static void __exit wisp_stay_awake_exit(void)
{
	exempt_virtio(false);
}

module_init(wisp_stay_awake_init);
module_exit(wisp_stay_awake_exit);
MODULE_DESCRIPTION("Keeps a guest's virtio devices out of a suspend, for wisp's tests");
MODULE_LICENSE("GPL");
