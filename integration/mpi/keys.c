/*
 * keys: asks a PMIx server what libraries ask it, and has rank 0 print the answers.
 *
 * The last rank publishes the values, so it may be on rank 0's node or on another.
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>

static pmix_proc_t self, everyone, first, last;

static void must(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "keys: rank %u: %s: %s\n", self.rank, what, PMIx_Error_string(status));
        exit(1);
    }
}

static const char *describe(pmix_status_t status)
{
    switch (status) {
    case PMIX_ERR_NOT_FOUND:
        return "not found";
    case PMIX_ERR_TIMEOUT:
        return "timeout";
    default:
        return PMIx_Error_string(status);
    }
}

/* show has rank 0 get a key whose value is text. The directive may be null. */
static void show(const char *label, const pmix_proc_t *owner, const char *key, const pmix_info_t *directive)
{
    pmix_value_t *value = NULL;

    if (self.rank != 0)
        return;
    pmix_status_t status = PMIx_Get(owner, key, directive, directive != NULL, &value);
    printf("%s: %s\n", label, status == PMIX_SUCCESS && value ? value->data.string : describe(status));
    fflush(stdout);
}

/* publish has the last rank put and commit a value. */
static void publish(const char *key, char *text)
{
    pmix_value_t value = {.type = PMIX_STRING, .data.string = text};

    if (self.rank != last.rank)
        return;
    must(PMIx_Put(PMIX_GLOBAL, key, &value), "put");
    must(PMIx_Commit(), "commit");
}

static void show_layout(void)
{
    char *nodes = NULL;
    pmix_value_t *host;
    pmix_proc_t *peers;
    size_t count;

    show("map", &everyone, PMIX_ANL_MAP, NULL);
    must(PMIx_Resolve_nodes(self.nspace, &nodes), "resolve nodes");
    printf("nodes: %s\n", nodes);
    must(PMIx_Get(&last, PMIX_HOSTNAME, NULL, 0, &host), "get host");
    must(PMIx_Resolve_peers(host->data.string, self.nspace, &peers, &count), "resolve peers");
    printf("on %s:", host->data.string);
    for (size_t i = 0; i < count; i++)
        printf(" %u", peers[i].rank);
    printf("\n");
}

int main(void)
{
    pmix_info_t collect, immediate, optional, refresh, timeout;
    pmix_value_t *size;
    bool yes = true;
    int seconds = 1;

    PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
    PMIx_Info_load(&immediate, PMIX_IMMEDIATE, &yes, PMIX_BOOL);
    PMIx_Info_load(&optional, PMIX_OPTIONAL, &yes, PMIX_BOOL);
    PMIx_Info_load(&refresh, PMIX_GET_REFRESH_CACHE, &yes, PMIX_BOOL);
    PMIx_Info_load(&timeout, PMIX_TIMEOUT, &seconds, PMIX_INT);

    must(PMIx_Init(&self, NULL, 0), "init");
    everyone = first = last = self;
    first.rank = 0;
    everyone.rank = PMIX_RANK_WILDCARD;
    must(PMIx_Get(&everyone, PMIX_JOB_SIZE, NULL, 0, &size), "get size");
    last.rank = size->data.uint32 - 1;
    if (self.rank == 0)
        show_layout();

    show("immediate, before any commit", &last, "a", &immediate);
    show("optional, before any commit", &last, "a", &optional);
    show("timeout, before any commit", &last, "a", &timeout);
    must(PMIx_Fence(&everyone, 1, NULL, 0), "fence");

    publish("a", "1");
    must(PMIx_Fence(&everyone, 1, &collect, 1), "fence");
    show("first value", &last, "a", NULL);
    show("optional, after a get", &last, "a", &optional);
    show("immediate, of a key never put", &last, "never", &immediate);
    show("timeout, of a key never put", &last, "never", &timeout);
    must(PMIx_Fence(&everyone, 1, NULL, 0), "fence");

    publish("a", "2");
    must(PMIx_Fence(&everyone, 1, &collect, 1), "fence");
    show("second value, refreshed", &last, "a", &refresh);
    must(PMIx_Fence(&everyone, 1, NULL, 0), "fence");

    if (self.rank == last.rank) {
        /* Rank 0 has asked for the key by the time that this has timed out. */
        pmix_value_t *none;
        PMIx_Get(&first, "never", &timeout, 1, &none);
    }
    publish("b", "3");
    show("put later, with no fence", &last, "b", NULL);
    must(PMIx_Fence(&everyone, 1, NULL, 0), "fence");
    must(PMIx_Finalize(NULL, 0), "finalize");
    return 0;
}
