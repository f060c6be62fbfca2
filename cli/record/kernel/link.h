/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* A netlink socket to the module. */
#ifndef RECORD_KERNEL_LINK_H
#define RECORD_KERNEL_LINK_H

#include <netlink/attr.h>
#include <wisp/netlink.h>

#include "util/base.h"

/* For the largest filter and capture, or list of processes. */
#define LINK_MAX_ROOM (72 << 10)

struct link {
	struct nl_sock *socket;
	int family;
	char error[256]; /* why the last request failed */
};

/* Called for each reply or notification. @attrs is indexed by type, and holds the last of each. */
typedef void (*link_handler)(void *context, struct nlmsghdr *message, struct nlattr **attrs);

/* -ENOENT if the module is not loaded. */
int link_open(struct link *link);
void link_close(struct link *link);

/* With @room for bytes beside a name and some numbers. */
struct nl_msg *link_request(const struct link *link, enum wisp_command command, size_t room);

/* Sends and frees @request, and waits for the answer. @handler may be NULL. */
int link_ask(struct link *link, struct nl_msg *request, link_handler handler, void *context);

/* Handles the notifications that are waiting. -ENOBUFS if some were dropped. */
int link_read_news(struct link *link, link_handler handler, void *context);

#endif
