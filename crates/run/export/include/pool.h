/* Threads for the full call. Define WOOTZ_PTHREADS before including this header, and link with -pthread. */
#if defined(WOOTZ_PTHREADS) && !defined(WOOTZ_POOL_1)
#define WOOTZ_POOL_1

#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Its fields are private. It must stay where it is from its start to its stop. */
typedef struct wootz_pool {
  pthread_t helpers[WOOTZ_MAX_WORKERS - 1];
  size_t num_helpers;
  pthread_mutex_t lock;
  pthread_cond_t posted, left;
  int is_busy, is_open, is_stopping;
  size_t posts, inside, next_chunk, next_worker, chunks;
  wootz_task task;
  void *const *arguments;
} wootz_pool;

/* Waking a thread takes longer than many jobs do, so one looks at `word` for a while before it sleeps. */
static inline void wootz_pool_spin_(const size_t *word, size_t value, int while_equal) {
  for (int turn = 0; turn < 2000; turn++) {
    if ((__atomic_load_n(word, __ATOMIC_RELAXED) == value) != while_equal) return;
#ifdef __x86_64__
    __asm__ __volatile__("pause");
#else
    __asm__ __volatile__("isb");
#endif
  }
}

/* A thread takes its worker's number with its first chunk, so there are never more workers than chunks. */
static inline void wootz_pool_work_(wootz_pool *pool) {
  size_t worker = WOOTZ_NONE, chunk;
  while ((chunk = __atomic_fetch_add(&pool->next_chunk, 1, __ATOMIC_RELAXED)) < pool->chunks) {
    if (worker == WOOTZ_NONE) worker = __atomic_fetch_add(&pool->next_worker, 1, __ATOMIC_RELAXED);
    pool->task(pool->arguments, chunk, worker);
  }
}

/* Waking spreads along a tree: the job's n-th thread, from 0, wakes two more if there are chunks for them. */
static inline void wootz_pool_wake_(wootz_pool *pool, size_t n) {
  for (size_t next = 2 * n + 1; next <= 2 * n + 2 && next < pool->chunks && next <= pool->num_helpers; next++) {
    pthread_cond_signal(&pool->posted);
  }
}

static inline void *wootz_pool_help_(void *context) {
  wootz_pool *pool = (wootz_pool *)context;
  size_t seen = 0;
  for (int is_stopping = 0; !is_stopping;) {
    wootz_pool_spin_(&pool->posts, seen, 1);
    pthread_mutex_lock(&pool->lock);
    while (pool->posts == seen && !pool->is_stopping) pthread_cond_wait(&pool->posted, &pool->lock);
    seen = pool->posts;
    is_stopping = pool->is_stopping;
    if (pool->is_open) {
      size_t n = __atomic_add_fetch(&pool->inside, 1, __ATOMIC_RELAXED);
      pthread_mutex_unlock(&pool->lock);
      wootz_pool_wake_(pool, n);
      wootz_pool_work_(pool);
      pthread_mutex_lock(&pool->lock);
      if (__atomic_sub_fetch(&pool->inside, 1, __ATOMIC_RELAXED) == 0) pthread_cond_signal(&pool->left);
    }
    pthread_mutex_unlock(&pool->lock);
  }
  return NULL;
}

/* A wootz_parallel_for. Any number of runs may share a pool: one that finds it busy works alone. */
static inline void wootz_pool_run(void *context, wootz_task task, void *const *arguments, size_t chunks) {
  wootz_pool *pool = (wootz_pool *)context;
  if (pool->num_helpers == 0 || __atomic_exchange_n(&pool->is_busy, 1, __ATOMIC_ACQUIRE)) {
    for (size_t chunk = 0; chunk < chunks; chunk++) task(arguments, chunk, 0);
    return;
  }
  pthread_mutex_lock(&pool->lock);
  pool->task = task;
  pool->arguments = arguments;
  pool->chunks = chunks;
  pool->next_chunk = pool->next_worker = 0;
  pool->is_open = 1;
  __atomic_fetch_add(&pool->posts, 1, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&pool->lock);
  wootz_pool_wake_(pool, 0);

  wootz_pool_work_(pool);
  wootz_pool_spin_(&pool->inside, 0, 0);
  pthread_mutex_lock(&pool->lock);
  pool->is_open = 0;
  while (pool->inside) pthread_cond_wait(&pool->left, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
  __atomic_store_n(&pool->is_busy, 0, __ATOMIC_RELEASE);
}

/* Starts a pool whose jobs use up to `threads` threads, the caller's included. Returns how many they
   can use, which is fewer if the system refuses some. */
static inline size_t wootz_pool_start(wootz_pool *pool, size_t threads) {
  memset(pool, 0, sizeof *pool);
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->posted, NULL);
  pthread_cond_init(&pool->left, NULL);
  while (pool->num_helpers + 1 < threads && pool->num_helpers + 1 < WOOTZ_MAX_WORKERS) {
    if (pthread_create(&pool->helpers[pool->num_helpers], NULL, wootz_pool_help_, pool) != 0) break;
    pool->num_helpers++;
  }
  return pool->num_helpers + 1;
}

/* Makes the runs that are given `options` use the pool. */
static inline void wootz_pool_lend(wootz_pool *pool, wootz_run_options *options) {
  options->parallel_for = wootz_pool_run;
  options->pool = pool;
}

/* Ends the pool's threads. No run may be using it. */
static inline void wootz_pool_stop(wootz_pool *pool) {
  pthread_mutex_lock(&pool->lock);
  pool->is_stopping = 1;
  pthread_mutex_unlock(&pool->lock);
  pthread_cond_broadcast(&pool->posted);
  for (size_t i = 0; i < pool->num_helpers; i++) pthread_join(pool->helpers[i], NULL);
  pthread_cond_destroy(&pool->left);
  pthread_cond_destroy(&pool->posted);
  pthread_mutex_destroy(&pool->lock);
}

#ifdef __cplusplus
}
#endif
#endif
