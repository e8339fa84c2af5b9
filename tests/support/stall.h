/* SPDX-License-Identifier: MIT */
/* A disk that stalls or fails on demand: the program's pwrite() takes the place of libc's. */
#ifndef STALL_H
#define STALL_H

void stall_disk(void);
/* Until a write is held up. */
void await_stall(void);
/* Lets the writes go on. From now on they all fail with @error, unless that is 0. */
void resume_disk(int error);

#endif
