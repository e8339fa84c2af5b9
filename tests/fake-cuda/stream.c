// SPDX-License-Identifier: MIT
/* The fake driver: streams and events. Nothing orders two streams but an event. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "state.h"

#define REGIONS 4
#define PATIENCE 8
#define MOST_URGENT (-5)

/* A point in a stream: after its first @count operations. */
struct point {
	CUstream stream;
	uint64_t count;
};

struct op {
	STAILQ_ENTRY(op) link;
	struct point wait;
	CUhostFn fn;
	void *arg;
	char *to; /* filled with @fill if there is no @from */
	const char *from;
	size_t size;
	int fill;
	void (*kernel)(void *arg); /* whose @arg is the op's own */
	bool (*step)(void *arg); /* likewise */
	struct timespec *stamp;
	struct region *regions[REGIONS];
	bool summed; /* the source is the host's, which had @sum when the copy was queued */
	uint64_t sum;
};

/* Streams and events are never freed, so that a use after destruction can be named. */
struct CUstream_st {
	CUstream next;
	CUcontext context;
	STAILQ_HEAD(, op) ops;
	uint64_t queued, done;
	int priority, queries;
	bool running, destroyed;
	bool gathers; /* it is whole_context()'s */
};

struct CUevent_st {
	CUevent next;
	CUcontext context;
	struct point point;
	int queries;
	bool timed, destroyed;
	struct timespec reached;
};

static CUstream streams;
static CUevent events;
static _Thread_local CUstream per_thread[GPUS];
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

static void *zeroed(size_t size)
{
	void *p = calloc(1, size);

	if (!p)
		misuse("out of memory");
	return p;
}

static CUstream new_stream(CUcontext context)
{
	CUstream s = zeroed(sizeof(*s));

	s->next = streams;
	s->context = context;
	STAILQ_INIT(&s->ops);
	return streams = s;
}

CUstream resolve(CUstream s, CUcontext context)
{
	if ((uintptr_t)s <= 2) {
		CUstream *own =
			s == CU_STREAM_PER_THREAD ? &per_thread[context->device] : &context->legacy;

		if (!*own)
			*own = new_stream(context);
		return *own;
	}
	if (s->destroyed || s->context != context)
		misuse("a stream that %s",
		       s->destroyed ? "was destroyed" : "belongs to another context");
	return s;
}

static CUevent live(CUevent event)
{
	if (event->destroyed)
		misuse("an event that was destroyed");
	return event;
}

static bool try_to(struct point point);

/* False if the operation has to wait for something outside the driver. */
static bool execute(const struct op *op)
{
	if (!try_to(op->wait) || (op->step && !op->step(op->arg)))
		return false;
	if (op->fn && !fake_cuda.dead)
		run_host_function(op->fn, op->arg);
	if (op->summed && XXH3_64bits(op->from, op->size) != op->sum)
		misuse("a pinned buffer was reused before its copy had run");
	if (op->from)
		memcpy(op->to, op->from, op->size);
	else if (op->to)
		memset(op->to, op->fill, op->size);
	if (op->kernel)
		op->kernel(op->arg);
	if (op->stamp)
		clock_gettime(CLOCK_MONOTONIC, op->stamp);
	if (op->kernel || op->step)
		free(op->arg);
	for (int i = 0; i < REGIONS; i++)
		if (op->regions[i])
			op->regions[i]->uses--;
	return true;
}

static bool try_to(struct point point)
{
	CUstream s = point.stream;

	while (s && s->done < point.count && !fake_cuda.dead) {
		struct op *op = STAILQ_FIRST(&s->ops);
		bool done;

		if (s->running) { /* on another thread, which is in a host function */
			pthread_cond_wait(&progress, &lock);
			continue;
		}
		s->running = true;
		done = execute(op);
		s->running = false;
		pthread_cond_broadcast(&progress);
		if (!done)
			return false;
		s->done++;
		STAILQ_REMOVE_HEAD(&s->ops, link);
		free(op);
	}
	return true;
}

static void run_to(struct point point)
{
	while (!try_to(point)) {
		pthread_mutex_unlock(&lock);
		usleep(100);
		pthread_mutex_lock(&lock);
	}
}

static bool runs_now(void)
{
	static unsigned int draws;
	const char *schedule = getenv("FAKE_CUDA_SCHEDULE");

	if (!schedule || !strcmp(schedule, "late"))
		return false;
	return !strcmp(schedule, "eager") ||
	       XXH3_64bits_withSeed(schedule, strlen(schedule), draws++) % 3 == 0;
}

static void append(CUstream s, struct op op)
{
	struct op *queued = zeroed(sizeof(op));

	*queued = op;
	for (int i = 0; i < REGIONS; i++)
		if (op.regions[i])
			op.regions[i]->uses++;
	STAILQ_INSERT_TAIL(&s->ops, queued, link);
	s->queued++;
}

/* The end of all the context's work so far, as a point in a stream that only waits for it. */
static struct point whole_context(CUcontext context)
{
	CUstream all = NULL;

	for (CUstream s = streams; s; s = s->next) {
		if (s->context != context || s->done == s->queued || s->gathers)
			continue;
		if (!all) {
			all = new_stream(context);
			all->gathers = true;
		}
		append(all, (struct op){ .wait = { s, s->queued } });
	}
	return (struct point){ all, all ? all->queued : 0 };
}

void may_wait(CUcontext context)
{
	fake_cuda.whole_gpu_waits++;
	if (fake_cuda.hidden_waits)
		run_to(whole_context(context));
}

static CUresult queue(CUstream s, struct op op, bool now)
{
	CUresult result = injected_result();

	if (result)
		return result;
	append(s, op);
	if (now)
		run_to((struct point){ s, s->queued });
	else if (runs_now())
		try_to((struct point){ s, s->queued });
	return CUDA_SUCCESS;
}

static char *on_device(struct region **region, CUdeviceptr ptr, size_t size, CUcontext context)
{
	*region = device_region(ptr, size);
	if ((*region)->context != context)
		misuse("GPU memory of another context");
	return (*region)->backing + (ptr - (CUdeviceptr)(*region)->address);
}

/* A copy with pageable memory happens at once, as the real driver's may. */
static CUresult queue_host_copy(CUstream s, struct op op, const void *host)
{
	op.regions[1] = pinned_region(host, op.size);
	if (op.regions[1] && op.regions[1]->read_only && host == op.to)
		misuse("a copy into memory that was registered as read-only");
	fake_cuda.pageable_copies += !op.regions[1];
	return queue(s, op, !op.regions[1]);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream s)
{
	CUcontext context = enter(__func__);
	struct op op = {
		.from = from, .size = size, .summed = true, .sum = XXH3_64bits(from, size)
	};

	op.to = on_device(&op.regions[0], to, size, context);
	fake_cuda.bytes_to_gpu += size;
	fake_cuda.copies_to_gpu++;
	fake_cuda.watched_copies += s == fake_cuda.watched_stream || (uintptr_t)s <= 2;
	return leave(queue_host_copy(resolve(s, context), op, from));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream s)
{
	CUcontext context = enter(__func__);
	struct op op = { .to = to, .size = size };

	op.from = on_device(&op.regions[0], from, size, context);
	fake_cuda.bytes_from_gpu += size;
	return leave(queue_host_copy(resolve(s, context), op, to));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream s)
{
	CUcontext context = enter(__func__);
	struct op op = { .size = size };

	op.to = on_device(&op.regions[0], to, size, context);
	op.from = on_device(&op.regions[1], from, size, context);
	return leave(queue(resolve(s, context), op, false));
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
			   CUcontext from_context, size_t size, CUstream s)
{
	CUcontext context = enter(__func__);
	struct op op = { .size = size };

	op.to = on_device(&op.regions[0], to, size, to_context);
	op.from = on_device(&op.regions[1], from, size, from_context);
	fake_cuda.bytes_between_gpus += size;
	return leave(queue(resolve(s, context), op, false));
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream s)
{
	CUcontext context = enter(__func__);
	struct op op = { .size = size, .fill = value };

	op.to = on_device(&op.regions[0], to, size, context);
	return leave(queue(resolve(s, context), op, false));
}

static int launch(void *stream, struct op op, void *arg, size_t size, char **const *pointers,
		  int count)
{
	CUcontext context = enter("a launch");
	CUresult result;

	for (int i = 0; i < count; i++)
		if (*pointers[i])
			*pointers[i] =
				on_device(&op.regions[i], (CUdeviceptr)*pointers[i], 1, context);
	op.arg = memcpy(zeroed(size), arg, size);
	result = queue(resolve(stream, context), op, false);
	if (result)
		free(op.arg);
	fake_cuda.launches += !result;
	return leave(result);
}

int fake_queue_work(void *stream, void (*run)(void *arg), void *arg, size_t size,
		    char **const *pointers, int count)
{
	return launch(stream, (struct op){ .kernel = run }, arg, size, pointers, count);
}

int fake_queue_steps(void *stream, bool (*step)(void *arg), void *arg, size_t size,
		     char **const *pointers, int count)
{
	return launch(stream, (struct op){ .step = step }, arg, size, pointers, count);
}

CUresult cuLaunchHostFunc(CUstream s, CUhostFn fn, void *arg)
{
	return leave(
		queue(resolve(s, enter(__func__)), (struct op){ .fn = fn, .arg = arg }, false));
}

struct awaited_value {
	const _Atomic uint32_t *address;
	uint32_t value;
};

static bool value_reached(void *arg)
{
	const struct awaited_value *a = arg;

	return (int32_t)(*a->address - a->value) >= 0;
}

CUresult cuStreamWaitValue32(CUstream s, CUdeviceptr address, cuuint32_t value, unsigned int flags)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct awaited_value awaited = { (const _Atomic uint32_t *)address, value };

	enter(__func__);
	if (flags != CU_STREAM_WAIT_VALUE_GEQ ||
	    !pinned_region((const void *)awaited.address, sizeof(value)))
		misuse("only waiting for registered host memory to reach a value is modelled");
	leave(CUDA_SUCCESS);
	return fake_queue_steps(s, value_reached, &awaited, sizeof(awaited), NULL, 0);
}

CUresult cuCtxSynchronize(void)
{
	CUcontext context = enter(__func__);
	CUresult result = injected_result();

	fake_cuda.whole_gpu_waits++;
	if (!result)
		run_to(whole_context(context));
	return leave(fake_cuda.dead ? CUDA_ERROR_ILLEGAL_ADDRESS : result);
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
	CUresult result;

	enter(__func__);
	if (live(event)->context != context)
		misuse("an event recorded for another context");
	result = getenv("FAKE_CUDA_OLD_DRIVER") ? CUDA_ERROR_NOT_SUPPORTED : injected_result();
	if (!result) {
		event->point = whole_context(context);
		event->queries = 0;
	}
	return leave(result);
}

CUresult cuStreamCreateWithPriority(CUstream *out, unsigned int flags, int priority)
{
	CUcontext context = enter(__func__);
	CUresult result = injected_result();

	if (flags != CU_STREAM_NON_BLOCKING)
		misuse("a stream that synchronises with the legacy one");
	if (!result) {
		*out = new_stream(context);
		(*out)->priority = priority > 0		  ? 0 :
				   priority < MOST_URGENT ? MOST_URGENT :
							    priority;
		fake_cuda.streams++;
		fake_cuda.streams_made++;
	}
	return leave(result);
}

CUresult cuStreamCreate(CUstream *out, unsigned int flags)
{
	return cuStreamCreateWithPriority(out, flags, 0);
}

CUresult cuStreamGetPriority(CUstream s, int *priority)
{
	*priority = resolve(s, enter(__func__))->priority;
	return leave(CUDA_SUCCESS);
}

/* Polling has to get somewhere in the end. */
static CUresult query(struct point point, int *queries)
{
	if (++*queries > PATIENCE)
		try_to(point);
	if (fake_cuda.dead)
		return CUDA_ERROR_ILLEGAL_ADDRESS;
	return point.stream && point.stream->done < point.count ? CUDA_ERROR_NOT_READY :
								  CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream s)
{
	CUresult result;

	s = resolve(s, enter(__func__));
	result = query((struct point){ s, s->queued }, &s->queries);
	if (!result)
		s->queries = 0;
	return leave(result);
}

CUresult cuStreamDestroy(CUstream s)
{
	resolve(s, enter(__func__))->destroyed = true;
	fake_cuda.streams--;
	return leave(CUDA_SUCCESS);
}

CUresult cuStreamSynchronize(CUstream s)
{
	CUresult result;

	s = resolve(s, enter(__func__));
	result = injected_result();
	if (!result)
		run_to((struct point){ s, s->queued });
	return leave(fake_cuda.dead ? CUDA_ERROR_ILLEGAL_ADDRESS : result);
}

CUresult cuStreamWaitEvent(CUstream s, CUevent event, unsigned int flags)
{
	s = resolve(s, enter(__func__));
	return leave(queue(s, (struct op){ .wait = live(event)->point }, false));
}

CUresult cuEventCreate(CUevent *out, unsigned int flags)
{
	CUcontext context = enter(__func__);
	CUresult result = injected_result();

	if (!result) {
		*out = zeroed(sizeof(**out));
		**out = (struct CUevent_st){ .next = events,
					     .context = context,
					     .timed = !(flags & CU_EVENT_DISABLE_TIMING) };
		events = *out;
		fake_cuda.events++;
		fake_cuda.events_made++;
	}
	return leave(result);
}

CUresult cuEventDestroy(CUevent event)
{
	enter(__func__);
	live(event)->destroyed = true;
	fake_cuda.events--;
	return leave(CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent event, CUstream s)
{
	CUresult result;

	s = resolve(s, enter(__func__));
	if (live(event)->context != s->context)
		misuse("an event recorded on a stream of another context");
	result = event->timed ? queue(s, (struct op){ .stamp = &event->reached }, false) :
				injected_result();
	if (!result) {
		event->point = (struct point){ s, s->queued };
		event->queries = 0;
	}
	return leave(result);
}

CUresult cuEventQuery(CUevent event)
{
	enter(__func__);
	return leave(query(live(event)->point, &event->queries));
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent from, CUevent to)
{
	enter(__func__);
	if (!live(from)->timed || !live(to)->timed || !from->point.stream || !to->point.stream ||
	    from->context != to->context)
		return leave(CUDA_ERROR_INVALID_HANDLE);
	if (query(from->point, &(int){ 0 }) || query(to->point, &(int){ 0 }))
		return leave(CUDA_ERROR_NOT_READY);
	*milliseconds = (float)(to->reached.tv_sec - from->reached.tv_sec) * 1e3F +
			(float)(to->reached.tv_nsec - from->reached.tv_nsec) / 1e6F;
	return leave(CUDA_SUCCESS);
}

CUresult cuEventSynchronize(CUevent event)
{
	CUresult result;

	/* Late means late for the other threads too: let them run ahead first. */
	usleep(300);
	enter(__func__);
	result = injected_result();
	if (!result && !fake_cuda.events_lie)
		run_to(live(event)->point);
	return leave(fake_cuda.dead ? CUDA_ERROR_ILLEGAL_ADDRESS : result);
}
