/* A program whose markers use NVTX's payload extension. */
#include <nvtx3/nvToolsExtPayload.h>
#include <stddef.h>

struct step {
  char flag;
  double sizes[2];
  const char *name;
};

struct tag {
  short rank;
  char name[4];
  nvtxStringHandle_t registered;
};

static uint64_t schema(nvtxDomainHandle_t domain, const char *name,
                       const nvtxPayloadSchemaEntry_t *entries, size_t count) {
  nvtxPayloadSchemaAttr_t attributes = {.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME |
                                                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
                                                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                                                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
                                        .name = name,
                                        .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
                                        .entries = entries,
                                        .numEntries = count};
  return nvtxPayloadSchemaRegister(domain, &attributes);
}

int main(void) {
  enum { MESSAGE = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE };
  nvtxDomainHandle_t domain = nvtxDomainCreateA("io");
  const nvtxPayloadSchemaEntry_t of_step[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_CHAR},
      {.flags = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE,
       .type = NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE,
       .arrayOrUnionDetail = 2},
      {.flags = MESSAGE, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING}};
  const nvtxPayloadSchemaEntry_t of_tag[] = {
      {.type = NVTX_PAYLOAD_ENTRY_TYPE_SHORT},
      {.flags = MESSAGE, .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .arrayOrUnionDetail = 4}};
  const nvtxPayloadSchemaEntry_t of_handle[] = {
      {.flags = MESSAGE,
       .type = NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE,
       .offset = offsetof(struct tag, registered)}};
  struct step step = {1, {2, 3}, "step"};
  struct tag tag = {7, {'r', 'e', 'a', 'd'}, nvtxDomainRegisterStringA(domain, "upload")};
  nvtxPayloadData_t payloads[] = {{schema(domain, "a", of_step, 3), sizeof step, &step},
                                  {schema(domain, "b", of_tag, 2), sizeof tag, &tag},
                                  {schema(domain, "c", of_handle, 1), sizeof tag, &tag},
                                  {schema(domain, "rank", of_tag, 1), sizeof tag, &tag},
                                  {NVTX_TYPE_PAYLOAD_SCHEMA_RAW, sizeof tag, &tag}};

  if (!nvtxDomainIsEnabled(domain)) return 1;
  nvtxRangePushPayload(domain, &payloads[0], 1);
  nvtxRangePushPayload(domain, &payloads[1], 1);
  nvtxDomainRangePop(domain);
  nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &payloads[2], 1), NULL, 0);
  nvtxMarkPayload(domain, &payloads[3], 2);
  nvtxMarkPayload(domain, &payloads[4], 1);
  nvtxRangePopPayload(domain, NULL, 0);
  return 0;
}
