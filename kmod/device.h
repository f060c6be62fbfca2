/* SPDX-License-Identifier: GPL-2.0-only */
/* /dev/wisp. An open file owns a recording, or maps and polls one CPU's buffer. */
#ifndef WISP_DEVICE_H
#define WISP_DEVICE_H

#include <linux/fs.h>

/* One of these is set, once, under wisp_lock. */
struct wisp_file {
	struct wisp_recording *recording;
	struct wisp_buffer *buffer;
};

/* A reference to the caller's descriptor @fd, or NULL if that is not /dev/wisp. */
struct file *wisp_device_get(unsigned int fd);

int wisp_device_init(void);
void wisp_device_exit(void);

#endif
