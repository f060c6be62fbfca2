// SPDX-License-Identifier: GPL-2.0-only
#include "netlink.h"
#include "notify.h"

static void notify(struct wisp_recording *recording, enum wisp_command command,
		   enum wisp_attribute type, const void *value, size_t size)
{
	struct sk_buff *message = genlmsg_new(nla_total_size(size), GFP_KERNEL);
	void *header = message ? genlmsg_put(message, 0, 0, &wisp_family, 0, command) : NULL;

	if (!header || nla_put(message, type, size, value)) {
		nlmsg_free(message);
		return;
	}
	genlmsg_end(message, header);
	genlmsg_unicast(recording->net, message, recording->port);
}

void wisp_notify_cpu_added(struct wisp_recording *recording, u32 cpu)
{
	notify(recording, WISP_CMD_CPU_ADDED, WISP_A_CPU, &cpu, sizeof(cpu));
}

void wisp_notify_module_loaded(struct wisp_recording *recording, const char *name)
{
	notify(recording, WISP_CMD_MODULE_LOADED, WISP_A_NAME, name, strlen(name) + 1);
}

void wisp_notify_event_gone(struct wisp_recording *recording, u16 id)
{
	notify(recording, WISP_CMD_EVENT_GONE, WISP_A_ID, &id, sizeof(id));
}
