/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The memory ordering of a ring, which has one writer and one reader.
 *
 *	writer					reader
 *
 *	starting sub-buffer n:			done with n - count:
 *	  load-acquire tail		(A)	  store-release tail		(A)
 *	  sequence = 0
 *	  smp_wmb()			(C)	looking for work:
 *	  the header, with sequence = n		  load-acquire head		(B)
 *	  store-release head = n	(B)	  load-acquire committed	(D)
 *						  read or copy the records
 *	each event:				overwrite mode, after the copy:
 *	  the record				  smp_rmb()			(C)
 *	  store-release committed	(D)	  check that sequence is n
 *
 *	each loss:				  load-acquire lost		(E)
 *	  smp_wmb()			(F)	  lost_from, lost_to
 *	  lost_from, lost_to			  smp_rmb()			(F)
 *	  store-release lost		(E)	  load head again
 *
 * A: the reader's loads from a sub-buffer come before the writer's reuse of it.
 * B: a reader that sees head n sees n's header, and the final length of every earlier sub-buffer.
 * C: a copy that caught any store of a later lap is followed by a changed sequence.
 * D: committed bytes are whole records.
 * E: the times cover at least the losses that are counted.
 * F: times of a later run of losses are followed by a later head.
 *
 * Nothing orders the store of head before the load of wake_at, as that would take a locked
 * instruction. A wake-up can be missed; the next sub-buffer or the reader's timer makes up for it.
 *
 * selftests/model/ring.pml checks A to D.
 */
#ifndef WISP_RING_ORDERING_H
#define WISP_RING_ORDERING_H

/* The windows between those steps, where tests interrupt one side with the other. */
enum wisp_race_point {
	WISP_RACE_CLAIMING,
	WISP_RACE_CLAIMED,
	WISP_RACE_STAMPED,
	WISP_RACE_RESERVED,
	WISP_RACE_FILLED,
	WISP_RACE_COMMITTED,
	WISP_RACE_MARKING,
	WISP_RACE_LOSING,
	WISP_RACE_INVALIDATED,
	WISP_RACE_HEADER_WRITTEN,
	WISP_RACE_SEQUENCE_SET,
	WISP_RACE_WRITER_POINTS,

	WISP_RACE_READ_HEAD = WISP_RACE_WRITER_POINTS,
	WISP_RACE_READ_COMMITTED,
	WISP_RACE_COPIED,
	WISP_RACE_POINTS,
};

#endif
