/* SPDX-License-Identifier: GPL-2.0-only */
/* The family: who may ask, and the shape of requests and replies. */
#ifndef WISP_NETLINK_H
#define WISP_NETLINK_H

#include <net/genetlink.h>

extern struct genl_family wisp_family;

int wisp_netlink_init(void);
void wisp_netlink_exit(void);

#endif
