// SPDX-License-Identifier: MIT
/* Starts a process for each rank, as mpirun would, and lets them wait for each other. */
#include "ranks.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define RANKS_MAX 64

int world_sizes[] = { 1, 2, 3, 8 };
int rank, world;
struct lt_comm *comm;

static struct {
	pthread_barrier_t barrier;
	struct lt_comm_id id;
} * shared;

void *nccl_symbol(const char *name)
{
	void *library = dlopen("libnccl.so.2", RTLD_NOW);

	return library ? dlsym(library, name) : NULL;
}

/* In a child, as CUDA does not survive the forks that follow. 0 if there is no NCCL. */
static int count_gpus(void)
{
	struct lt_comm_id id;
	int status;

	if (!fork()) {
		if (lt_comm_new_id(&id, &err) != -ENOTSUP)
			_exit(lt_device_count(NULL));
		dprintf(STDOUT_FILENO, "%s\n", err.message);
		_exit(0);
	}
	if (wait(&status) < 0 || !WIFEXITED(status))
		exit(1);
	return WEXITSTATUS(status);
}

int require_ranks(void)
{
	const char *wanted = getenv("LT_TEST_RANKS");
	int gpus, count = wanted ? 1 : ARRAY_SIZE(world_sizes);

	require_gpu();
	gpus = count_gpus();
	if (!gpus)
		skip("no NCCL");
	if (wanted)
		world_sizes[0] = (int)strtol(wanted, NULL, 10);
	if (world_sizes[0] > gpus)
		skip("too few GPUs");
	while (world_sizes[count - 1] > gpus)
		dprintf(STDOUT_FILENO, "skipped: %d ranks, for want of GPUs\n",
			world_sizes[--count]);
	return count;
}

void rank_barrier(void)
{
	pthread_barrier_wait(&shared->barrier);
}

void on_ranks(int count, void (*body)(void))
{
	pthread_barrierattr_t attr;
	pid_t pids[RANKS_MAX];
	int status = 0;

	world = count;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	ck_assert(shared != MAP_FAILED && world >= 1 && world <= RANKS_MAX);
	pthread_barrierattr_init(&attr);
	pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(&shared->barrier, &attr, (unsigned int)world);
	for (rank = 0; rank < world; rank++) {
		pids[rank] = fork();
		ck_assert_int_ge(pids[rank], 0);
		if (pids[rank])
			continue;
		gpu_setup_on(rank);
		body();
		lt_comm_free(comm);
		gpu_teardown();
		exit(0);
	}
	for (int left = world; left--;) {
		int outcome;
		pid_t pid = wait(&outcome);

		status = status ? status : outcome;
		for (int i = 0; i < world; i++) {
			pids[i] = pids[i] == pid ? 0 : pids[i];
			if (outcome && pids[i])
				kill(pids[i], SIGKILL);
		}
	}
	/* An assertion that failed in a rank has left its message, which this must not replace. */
	if (status) {
		dprintf(STDERR_FILENO, "one of %d ranks ended with status %#x\n", world, status);
		_exit(1);
	}
	munmap(shared, sizeof(*shared));
}

struct lt_comm_id shared_id(void)
{
	rank_barrier();
	if (!rank)
		OK(lt_comm_new_id(&shared->id, &err));
	rank_barrier();
	return shared->id;
}

void join(const struct lt_comm_opts *opts)
{
	struct lt_comm_id id = shared_id();

	OK(lt_comm_new(&comm, &id, rank, world, OWN, opts, &err));
}

ncclComm_t join_wrapped(const struct lt_comm_opts *opts)
{
	struct lt_comm_id ours = shared_id();
	ncclUniqueId id;
	ncclComm_t theirs;

	memcpy(&id, &ours, sizeof(id));
	ck_assert_int_eq(NCCL(ncclCommInitRankConfig, &theirs, world, id, rank, NULL), ncclSuccess);
	OK(lt_comm_wrap(&comm, theirs, opts, &err));
	return theirs;
}

int short_timeout(void)
{
	return driver_symbol("fake_cuda") ? 1000 : 30000;
}
