/* What the preloaded witness.c offers to probes, which look it up by name. */
#ifndef CUBECTL_WITNESS_H
#define CUBECTL_WITNESS_H

/* Says that this process uses the GPU. `leave` is called before its `_exit` or `exec`. */
typedef void witness_join(void (*leave)(void));
witness_join cubectl_witness_join;

#endif
