/* A program that knows NVTX 3's header, and nothing of rangemark. */
#define _GNU_SOURCE
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static nvtxEventAttributes_t named(const char *name) {
  nvtxEventAttributes_t event;
  memset(&event, 0, sizeof event);
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = name;
  return event;
}

static void *stop(void *id) {
  nvtxRangeEnd(*(nvtxRangeId_t *)id);
  return NULL;
}

static void touch(size_t pages) {
  volatile char *start = mmap(NULL, pages * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t page = 0; page < pages; page++) start[page * 4096] = 1;
}

int main(void) {
  nvtxDomainHandle_t blas = nvtxDomainCreateA("blas"), again = nvtxDomainCreateW(L"blas");
  nvtxEventAttributes_t event = named(NULL);
  pthread_t thread;
  nvtxRangeId_t id;

  touch(1);
  printf("level: %d\n", nvtxRangePushA("solve"));
  event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  event.message.registered = nvtxDomainRegisterStringA(blas, "gemm");
  event.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  for (int size = -1; size < 2; size++) {
    event.payload.iValue = size < 0 ? size : 64;
    nvtxDomainRangePushEx(blas, &event);
    touch(10);
    nvtxDomainRangePop(again);
  }
  nvtxRangePushW(L"\u00e9t\u00e9");
  nvtxMarkA("converged");
  nvtxRangePop();

  id = nvtxRangeStartA("upload");
  pthread_create(&thread, NULL, stop, &id);
  pthread_join(thread, NULL);
  event = named("download");
  nvtxDomainRangeEnd(blas, nvtxDomainRangeStartEx(blas, &event));

  /* Each domain has a stack of its own. */
  event = named("outlives");
  nvtxDomainRangePushEx(blas, &event);
  printf("level: %d\n", nvtxRangePop());
  nvtxRangePushEx(NULL);
  nvtxRangePop();
  nvtxDomainRangePop(blas);
  nvtxRangePop();
  nvtxDomainDestroy(blas);
  return 7;
}
