/* From the scripts of a submission to records. */
#ifndef CUBECTL_VULKAN_RESULTS_H
#define CUBECTL_VULKAN_RESULTS_H

#include "queues.h"

/* For each submission of a queue in turn, once it is done. */
void record_results(struct queue *queue, const struct submission *submission);
/* For one that will not be seen to end. */
void record_lost(struct submission *submission);
/* Writes the last stretch that the program timed, which might have grown until now. */
void record_timed_stretch(struct queue *queue);

#endif
