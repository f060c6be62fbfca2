/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The ring of lib/ring/ordering.h: a writer, an interrupt that writes too, and a reader.
 *
 * The writers' stores wait in a buffer and reach memory in any order, unless a barrier drains it.
 * The reader's accesses are in order, but where a barrier is taken out they may also be swapped.
 *
 *	-DOVERWRITE=0 or 1	the mode
 *	-DWITHOUT=...		one of the numbers below
 */
#define NOTHING		0
#define A_READER	1
#define B_WRITER	2
#define B_READER	3
#define C_WRITER	4
#define C_READER	5
#define D_WRITER	6
#define D_READER	7
#define SEQUENCE_CHECK	8
#define DEPTH		9

#define SUBBUFS	2
#define RECORDS	2
#define EVENTS	5

/* Addresses. A record's value is its number in the ring, counted from 1. */
#define HEAD		0
#define BASE(n)		(1 + ((n) % SUBBUFS) * (3 + RECORDS))
#define SEQUENCE(n)	(BASE(n))
#define WRITTEN(n)	(BASE(n) + 1)
#define COMMITTED(n)	(BASE(n) + 2)
#define RECORD(n, i)	(BASE(n) + 3 + (i))
#define WORDS		11

byte memory[WORDS];
byte own[WORDS];	/* as the writers' CPU sees it */
short buffered;		/* a bit for each word that memory lacks */
byte tail = 1;

byte depth, written, lost, written_deeper;
bool closed = true, interrupted, writer_done, interrupt_done;

inline store(address, value) {
	d_step { own[address] = value; buffered = buffered | (1 << (address)) }
}

inline barrier(name) {
	WITHOUT == name || buffered == 0
}

#define DRAIN(i) :: d_step { buffered & (1 << i) -> memory[i] = own[i]; buffered = buffered ^ (1 << i) }

active proctype store_buffer()
{
end:	do
	DRAIN(0) DRAIN(1) DRAIN(2) DRAIN(3) DRAIN(4) DRAIN(5)
	DRAIN(6) DRAIN(7) DRAIN(8) DRAIN(9) DRAIN(10)
	od
}

inline start_subbuf(n) {
	store(SEQUENCE(n), 0);
	barrier(C_WRITER);
	store(WRITTEN(n), written);
	store(COMMITTED(n), 0);
	store(SEQUENCE(n), n);
	barrier(B_WRITER);
	store(HEAD, n);
	closed = false
}

inline write_ring() {
	at = own[HEAD];
	if
	:: closed || own[COMMITTED(at)] == RECORDS ->
		at++;
		if
		:: !OVERWRITE && at - tail >= SUBBUFS -> d_step { lost++; closed = true; at = 0 }
		:: else -> start_subbuf(at)
		fi
	:: else
	fi;
	if
	:: at ->
		used = own[COMMITTED(at)];
		store(RECORD(at, used), written + 1);
		written++;
		barrier(D_WRITER);
		store(COMMITTED(at), used + 1)
	:: else
	fi
}

/* Each deeper ring is this one over again, so events that go there are only counted. */
inline write_event() {
	mine = depth;
	depth = mine + 1;
	if
	:: mine == 0 || WITHOUT == DEPTH -> write_ring()
	:: else -> written_deeper++
	fi;
	d_step { depth = mine; at = 0; used = 0 }
}

active proctype writer() provided (!interrupted)
{
	byte mine, at, used, fired;

	do
	:: fired < EVENTS -> write_event(); fired++
	:: else -> break
	od;
	writer_done = true
}

active proctype interrupt()
{
	byte mine, at, used;

	interrupted = true;
	write_event();
	d_step { interrupted = false; interrupt_done = true }
}

inline load_records() {
	copy[0] = memory[RECORD(next, 0)];
	copy[1] = memory[RECORD(next, 1)]
}

inline load_subbuf() {
	if
	:: WITHOUT == B_READER -> committed = memory[COMMITTED(next)]; head = memory[HEAD]; load_records()
	:: WITHOUT == D_READER -> load_records(); committed = memory[COMMITTED(next)]
	:: WITHOUT == A_READER && next < head -> tail = next + 1; committed = memory[COMMITTED(next)]; load_records()
	:: committed = memory[COMMITTED(next)]; load_records()
	fi;
	before = memory[WRITTEN(next)]
}

active proctype reader()
{
	byte next = 1, offset, seen, overwritten, head, committed, before, copy[RECORDS];
	bool valid, last_round;

	do
	:: d_step {
		last_round = writer_done && interrupt_done && buffered == 0;
		head = memory[HEAD];
		if
		:: head >= next + SUBBUFS -> next = head + 1 - SUBBUFS; offset = 0
		:: else
		fi
	   };
	   if
	   :: next > head -> valid = false
	   :: else ->
		if
		:: WITHOUT == C_READER -> valid = memory[SEQUENCE(next)] == next; load_subbuf()
		:: load_subbuf();
		   valid = !OVERWRITE || WITHOUT == SEQUENCE_CHECK || memory[SEQUENCE(next)] == next
		fi;
		d_step {
			if
			:: valid && committed >= offset ->
				assert(before + offset >= seen + overwritten);
				overwritten = before + offset - seen;
				do
				:: offset < committed -> assert(copy[offset] == before + offset + 1); offset++; seen++
				:: else -> break
				od
			:: else -> valid = false
			fi;
			last_round = last_round && next == head;
			if
			:: next < head || !valid -> next++; offset = 0
			:: else
			fi;
			tail = next
		}
	   fi;
	   if
	   :: last_round -> break
	   :: else -> d_step { head = 0; committed = 0; before = 0; copy[0] = 0; copy[1] = 0; valid = false }
	   fi
	od;
	assert(OVERWRITE || overwritten == 0);
	assert(seen + overwritten + lost + written_deeper == EVENTS + 1)
}
