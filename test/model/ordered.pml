/*
 * The rounds and seats of one ordered sequence. README.md says what is left out.
 * -DWITHOUT_X takes rule X out.
 */

#define NODES    4 /* nodes 0 to 2 are the founders, and node 3 begins as an empty database */
#define SERVERS  2
#define LAST_ID  2
#define COMMANDS 3

/* Sets of nodes, and of IDs, are bits. */
#define only(n)      (1 << (n))
#define has(set, n)  (((set) >> (n)) & 1)
#define size(set)    (has(set, 0) + has(set, 1) + has(set, 2) + has(set, 3))
#define first(set)   (has(set, 0) -> 0 : (has(set, 1) -> 1 : (has(set, 2) -> 2 : 3)))
#define larger(a, b) ((a) > (b) -> (a) : (b))
#define FOUNDERS     (only(0) | only(1) | only(2))
#define JOINER       only(3)

typedef Node {
  byte mark;
  byte version; /* of the membership that it knows; 0 in an empty database */
  byte seats;   /* in that membership */
  bool closed   /* the sequence awaits `sequence advance` */
}
Node node[NODES];
byte activeNodes = FOUNDERS; /* neither joining nor leaving */

byte given;   /* the IDs that calls have returned */
byte highest; /* the highest of them */

/* ---- Rounds ---- */

#ifdef WITHOUT_MAJORITY
#define majority(seats) ((seats) / 2)
#else
#define majority(seats) ((seats) / 2 + 1)
#endif

#ifdef WITHOUT_ACTIVE_ONLY
#define isActive(n) (node[n].version > 0)
#else
#define isActive(n) has(activeNodes, n)
#endif

#ifdef WITHOUT_MEMBERSHIP_CHECK
#define agrees(n) true
#else
#define agrees(n) (node[n].version == version)
#endif

#define canGrant(n, id) (isActive(n) && !node[n].closed && node[n].mark < id)

inline endRound() {
  version = 0; seats = 0; value = 0; votes = 0; floor = 0
}

/* The mark rises to the value, so no node votes for a value twice. */
inline grant(n) {
  node[n].mark = value;
  votes++;
  if
  :: votes >= majority(seats) ->
#ifdef WITHOUT_WAITING_ONLY
    floor = highest; /* the value goes to a call that began after the round did */
#endif
    assert(!has(given, value)); /* uniqueness */
    assert(value > floor);      /* real-time order */
    given = given | only(value);
    highest = larger(highest, value);
    endRound()
  :: else
  fi
}

/*
 * A call begins with its first grant and returns with its last, which is the hardest case for
 * order. It may ask for any value, under the membership of any node, however stale that is.
 */
inline askFirst(n) {
  if
  :: d_step { votes == 0 && canGrant(n, 1) -> beginRound(n, 1) }
  :: d_step { votes == 0 && canGrant(n, 2) -> beginRound(n, 2) }
  fi
}

inline beginRound(n, id) {
  version = node[n].version; seats = node[n].seats; value = id; floor = highest;
  grant(n)
}

inline askNext(n) {
  d_step { votes > 0 && agrees(n) && canGrant(n, value) -> grant(n) }
}

proctype Server() {
  byte version, seats; /* the membership of the round */
  byte value, votes;
  byte floor;          /* the highest ID that had been returned when the call began */
  do
  :: askFirst(0) :: askFirst(1) :: askFirst(2) :: askFirst(3)
  :: askNext(0)  :: askNext(1)  :: askNext(2)  :: askNext(3)
  :: d_step { votes > 0 -> endRound() } /* a crash, a lost answer or a lost race */
  od
}

/* ---- Seats ---- */

/* A command reaches one node n at a time, and rounds go on between any two of those steps. */
#define forEach(set, step)                                                    \
  todo = set;                                                                 \
  do                                                                          \
  :: d_step { todo != 0 -> n = first(todo); step; todo = todo & ~only(n); n = 0 } \
  :: else -> break                                                            \
  od

inline publish() {
  version++;
  forEach(members, node[n].version = version; node[n].seats = seats; node[n].closed = closed)
}

inline raiseMarks(to) {
  forEach(to, node[n].mark = larger(mark, node[n].mark));
  mark = 0
}

inline copyMarks(from, to) {
  forEach(from, mark = larger(mark, node[n].mark));
  raiseMarks(to)
}

/* The founders are alike, so it is enough to take them from the top. Node 0 stays. */
#define choose(set) (members & (set)) == (set) -> leavers = (set)
inline chooseLeavers() {
  if
  :: choose(only(2))
  :: choose(only(2) | only(1))
  :: choose(only(2) | JOINER)
  :: choose(JOINER)
  :: !has(members, 2) && has(members, 1) -> leavers = only(1)
  fi
}

/* `node remove --force`, or the first half of `node recover`. The leavers are told nothing. */
inline forceOut() {
  atomic {
    chooseLeavers();
    members = members & ~leavers;
    leavers = 0;
#ifndef WITHOUT_CLOSING
    closed = closed || size(members & activeNodes) + majority(seats) <= seats;
#endif
#ifndef WITHOUT_STOPPING
    /* Once a sequence is closed, the operator keeps the nodes that were forced out stopped. */
    activeNodes = (closed -> activeNodes & members : activeNodes);
#endif
#ifdef WITHOUT_KEPT_SEATS
    seats = size(members);
#endif
  }
  publish()
}

/* `node add`, or the second half of `node recover`. */
inline join() {
  atomic { members = members | JOINER; seats = larger(seats, size(members)) }
  publish();
#ifndef WITHOUT_COPY
  copyMarks(members, JOINER);
#endif
  if
  :: activeNodes = activeNodes | JOINER
  :: skip /* cut short */
  fi
}

/* `node remove`. With no leavers, it is the change that gives up the seats of a forced removal. */
inline remove() {
  if
  :: atomic { chooseLeavers() }
  :: seats > size(members)
  fi;
  forEach(leavers, activeNodes = activeNodes & ~only(n));
  if
  :: skip ->
#ifndef WITHOUT_LEVELLING
    copyMarks(members, members & ~leavers);
#endif
    atomic { members = members & ~leavers; seats = size(members); leavers = 0 }
    publish()
  :: leavers = 0 /* cut short */
  fi
}

/* `sequence advance --past`, given the highest ID in use. */
inline advance() {
  atomic { mark = highest; closed = false }
  raiseMarks(members);
  forEach(members, node[n].closed = false)
}

init {
  byte members = FOUNDERS, seats = 3, version;
  bool closed;
  byte commands, leavers, mark, todo, n;
  atomic {
    publish();
    for (commands : 1 .. SERVERS) { run Server() }
  }
  for (commands : 1 .. COMMANDS) {
    if
    :: forceOut()
    :: remove()
    :: node[3].version == 0 -> join()
    :: closed -> advance()
    fi
  }
}
