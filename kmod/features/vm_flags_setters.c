// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>

static void __maybe_unused test(struct vm_area_struct *vma)
{
	vm_flags_mod(vma, VM_DONTCOPY, VM_MAYWRITE);
}
