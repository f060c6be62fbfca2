/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What can be found wrong with the options on this machine, before anything starts. */
#ifndef RECORD_CHECKS_H
#define RECORD_CHECKS_H

#include "record/options.h"

/* These say what is wrong. -EINVAL is the user's mistake. */
int check_options(const struct record_options *options);

/* Moves this thread, and so those that it starts, to where the recorder may run. */
int place_recorder(const struct record_options *options);

#endif
