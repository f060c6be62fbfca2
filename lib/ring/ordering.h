/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The memory ordering of a ring, which has one writer and one reader.
 *
 *	writer					reader
 *
 *	starting sub-buffer n:
 *	  load-acquire tail		(A)	done with n - count:
 *	  sequence = 0				  store-release tail		(A)
 *	  smp_wmb()			(D)
 *	  rest of the header			looking for work:
 *	  store-release sequence = n	(B)	  load-acquire head		(C)
 *	  store-release head = n	(C)	  load-acquire sequence		(B)
 *						  load-acquire committed	(E)
 *	each event:				  read or copy the records
 *	  the record
 *	  store-release committed	(E)	overwrite mode, after the copy:
 *						  smp_rmb()			(D)
 *	each loss:				  load sequence again
 *	  smp_wmb()			(G)	  load-acquire lost		(F)
 *	  lost_from, lost_to			  lost_from, lost_to
 *	  store-release lost		(F)	  smp_rmb()			(G)
 *						  load head again
 *
 * A: the reader's loads from a sub-buffer come before the writer's reuse of it.
 * B: a reader that sees sequence n sees n's header, and no length left from n - count.
 * C: a reader that sees head n sees the final length of every sub-buffer before n.
 * D: a copy that caught any store of a later lap is followed by a changed sequence.
 * E: committed bytes are whole records.
 * F: the times cover at least the losses that are counted.
 * G: times of a later run of losses are followed by a later head.
 *
 * Nothing orders the store of head before the load of wake_at, as that would take a locked
 * instruction. A wake-up can be missed; the next sub-buffer or the reader's timer makes up for it.
 *
 * selftests/model/ring.pml checks this chart.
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
	WISP_RACE_READ_SEQUENCE,
	WISP_RACE_READ_COMMITTED,
	WISP_RACE_COPIED,
	WISP_RACE_POINTS,
};

#endif
