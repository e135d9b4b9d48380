#include "feature/slurm/text/flags.h"

#include "feature/slurm/text/request.h"

static const char everywhere[] = "help usage V:version v:verbose";

/* These follow the manuals of Slurm 22.05 to 26.11. A release that lacks a flag refuses it itself. */
static const char job_flags[] =
    "A:account= p:partition= q:qos= t:time= time-min= J:job-name= reservation= b:begin= deadline= C:constraint= "
    "prefer= nice? priority= signal= wckey= comment= n:ntasks= N:nodes= c:cpus-per-task= G:gpus= gpus-per-node= "
    "gpus-per-task= gpus-per-socket= cpus-per-gpu= mem= mem-per-cpu= mem-per-gpu= mincpus= gres= gres-flags= "
    "w:nodelist= x:exclude= exclusive? ntasks-per-node= ntasks-per-core= ntasks-per-socket= ntasks-per-gpu= "
    "tasks-per-node= threads-per-core= cores-per-socket= sockets-per-node= hint= L:licenses= m:distribution= mem-bind= "
    "gpu-bind= gpu-freq= tres-bind= tres-per-task= acctg-freq= profile= power= cluster-constraint= S:core-spec= "
    "thread-spec= B:extra-node-info= delay-boot= extra= mcs-label= mem-update= oom-kill-step? resources= resv-ports? "
    "segment= consolidate-segments spread-segments stepmgr use-min-nodes parsable "
    "spread-job contiguous cpu-freq= switches= tmp= O:overcommit s:oversubscribe d:dependency= H:hold Q:quiet "
    "k:no-kill? mail-type= mail-user= test-only o:output= e:error= i:input= open-mode= export= D:chdir= h:help "
    "uid= gid= get-user-env? propagate? container= container-id= runtime= export-file= F:nodefile= M:clusters= bb= "
    "bbf= network= reboot x11?";

// clang-format off
static const struct syntax syntaxes[] = {
  {"sbatch", "a:array= batch= requeue? no-requeue W:wait wait-all-nodes= kill-on-invalid-dep= wrap= ignore-pbs",
    job_flags, true},
  {"srun", "l:label mpi= cpu-bind= accel-bind= exact overlap het-group= K:kill-on-bad-exit? u:unbuffered I:immediate? "
    "W:wait= r:relative= E:preserve-env X:disable-status quit-on-interrupt ignore-signals= msg-timeout= T:threads= "
    "treewidth= slurmd-debug= wait-for-children external-launcher prolog= epilog= task-prolog= task-epilog= bcast? "
    "bcast-exclude= compress? send-libs? pty? jobid= multi-prog Z:no-allocate async", job_flags, true},
  {"squeue", "A:account= a:all r:array array-unique expand-patterns h:noheader hide j:jobs= l:long L:licenses= local "
    "me n:name= noconvert o:format= O:Format= helpformat helpFormat helpstate p:partition= P:priority q:qos= "
    "R:reservation= running-over= running-under= S:sort= start s:steps? t:states= u:user= w:nodelist= "
    "i:iterate= json? yaml? only-job-state notme M:clusters= federation sibling"},
  {"scancel", "A:account= b:batch ctld f:full H:hurry me n:name= jobname= p:partition= q:qos= Q:quiet R:reservation= "
    "s:signal= t:state= u:user= w:nodelist= wckey= i:interactive c:cron admin-comment= M:clusters= sibling="},
  {"scontrol", "a:all d:details F:future h:help hide local o:oneliner Q:quiet json? yaml? u:uid= M:clusters= "
    "federation sibling"},
  {"sstat", "a:allsteps e:helpformat h:help i:pidformat j:jobs= n:noheader noconvert o:format= fields= p:parsable "
    "P:parsable2"},
  {"sacct", "A:accounts= array x:associations= b:brief c:completion C:constraints= delimiter= D:duplicates "
    "e:helpformat helpreason helpstate E:endtime= expand-patterns F:flags= g:gid= group= h:help j:jobs= local l:long "
    "name= i:nnodes= I:ncpus= n:noheader noconvert N:nodelist= o:format= fields= p:parsable P:parsable2 q:qos= "
    "r:partition= R:reason= s:state= S:starttime= k:timelimit-min= K:timelimit-max= T:truncate u:user= uid= units= "
    "use-local-uid W:wckeys= whole-hetjob? X:allocations a:allusers f:file= B:batch-script env-vars json? yaml? "
    "M:clusters= L:allclusters federation"},
  {"sacctmgr", "h:help i:immediate n:noheader o:oneliner p:parsable P:parsable2 Q:quiet r:readonly s:associations"},
  {"sinfo", "a:all d:dead e:exact F:future h:noheader hide local l:long n:nodes= N:Node noconvert o:format= O:Format= "
    "helpformat helpFormat helpstate p:partition= r:responding R:list-reasons s:summarize S:sort= t:states= "
    "T:reservation json? yaml? i:iterate= M:clusters= federation"},
  {"sprio", "h:noheader j:jobs= local l:long n:norm o:format= p:partition= S:sort= u:user= w:weights M:clusters= "
    "federation sibling"},
  {"sshare", "A:accounts= e:helpformat l:long m:partition n:noheader o:format= p:parsable P:parsable2 "
    "u:users= U:Users a:all M:clusters="},
  {"sdiag", "a:all h:help no-trunc i:sort-by-id t:sort-by-time T:sort-by-time2 json? yaml? r:reset M:cluster="},
};

/* Known, so that the refusal can say why. A row holds for the programs named, or else for all. */
static const struct {
  const char *const *names, *const *programs;
  const char *reason;
} refusals[] = {
  {WORDS("prolog", "epilog", "task-prolog", "task-epilog", "get-user-env", "container", "container-id", "runtime", "bb",
         "bbf"), NULL,
    "it would run something before the job is confined; do that in the job itself"},
  {WORDS("export-file", "propagate", "network"), NULL,
    "it would shape the job before it is confined; use --export, or ulimit in the job"},
  {WORDS("bcast", "bcast-exclude", "compress", "send-libs", "nodefile", "multi-prog", "file"), NULL,
    "Slurm would open that file outside the sandbox"},
  {WORDS("x11"), NULL, "the job would reach your display"},
  {WORDS("reboot", "no-allocate", "admin-comment"), NULL, "it is for administrators; leave it out"},
  {WORDS("async"), NULL, "Slurm would open the step's files outside the sandbox; put srun in the background with &"},
  {WORDS("batch-script", "env-vars"), NULL, "it would show the secrets of jobs that were not confined"},
  {WORDS("cron"), NULL, "scrontab's jobs are not the sandbox's"},
  {WORDS("interactive"), NULL, "nobody can be asked; name the jobs"},
  {WORDS("associations"), WORDS("sacctmgr"), "it would show other users; sshare shows your own accounts"},
  {WORDS("uid", "gid"), WORDS("sbatch", "srun", "scontrol"), "jobs run as you"},
  {WORDS("jobid"), NULL, "a step belongs to the job that starts it; call srun from within that job"},
  {WORDS("pty"), NULL, "there are no interactive jobs; give srun a command, or use sbatch"},
  {WORDS("clusters", "cluster", "allclusters", "federation", "sibling"), NULL, "only this cluster can be used"},
  {WORDS("json", "yaml", "only-job-state"), WORDS("squeue", "scontrol", "sacct"),
    "it ignores the filters that keep to your jobs; use --format"},
  {WORDS("iterate"), NULL, "repeat the command instead"},
  {WORDS("allusers", "all"), WORDS("sacct", "sshare"), "only your own are shown; leave it out"},
  {WORDS("notme"), NULL, "only your own are shown; leave it out"},
  {WORDS("reset"), NULL, "the statistics are everybody's"},
};

static const struct {
  const char *program, *variable, *flag;
} variable_flags[] = {
  {"sbatch", "SBATCH_ACCOUNT", "account"}, {"sbatch", "SBATCH_PARTITION", "partition"}, {"sbatch", "SBATCH_QOS", "qos"},
  {"sbatch", "SBATCH_TIMELIMIT", "time"}, {"sbatch", "SBATCH_JOB_NAME", "job-name"}, {"sbatch", "SBATCH_GRES", "gres"},
  {"sbatch", "SBATCH_GPUS", "gpus"}, {"sbatch", "SBATCH_CONSTRAINT", "constraint"}, {"sbatch", "SBATCH_WCKEY", "wckey"},
  {"sbatch", "SBATCH_RESERVATION", "reservation"}, {"sbatch", "SBATCH_MEM_PER_NODE", "mem"},
  {"sbatch", "SBATCH_MEM_PER_CPU", "mem-per-cpu"}, {"sbatch", "SBATCH_EXPORT", "export"},
  {"sbatch", "SBATCH_OUTPUT", "output"}, {"sbatch", "SBATCH_ERROR", "error"}, {"sbatch", "SBATCH_ARRAY_INX", "array"},
  {"srun", "SLURM_ACCOUNT", "account"}, {"srun", "SLURM_PARTITION", "partition"}, {"srun", "SLURM_QOS", "qos"},
  {"srun", "SLURM_TIMELIMIT", "time"}, {"srun", "SRUN_CPUS_PER_TASK", "cpus-per-task"},
  {"squeue", "SQUEUE_FORMAT", "format"}, {"squeue", "SQUEUE_SORT", "sort"}, {"squeue", "SQUEUE_STATES", "states"},
  {"sinfo", "SINFO_FORMAT", "format"}, {"sinfo", "SINFO_SORT", "sort"},
};
// clang-format on

const struct syntax *syntax_of(const char *program) {
  for (size_t i = 0; i < COUNT_OF(syntaxes); i++) {
    if (text_equal(syntaxes[i].program, program)) {
      return &syntaxes[i];
    }
  }
  return NULL;
}

static struct flag describe(struct arena *arena, const struct syntax *syntax, const char *name) {
  size_t length = strcspn(name, "=? ");
  struct flag flag = {text_slice(arena, name, length), name[length] == '='   ? FLAG_NEEDS_VALUE
                                                       : name[length] == '?' ? FLAG_MAY_HAVE_VALUE
                                                                             : FLAG_BARE};
  for (size_t i = 0; i < COUNT_OF(refusals); i++) {
    if (text_index(refusals[i].names, flag.name) >= 0 &&
        (!refusals[i].programs || text_index(refusals[i].programs, syntax->program) >= 0)) {
      flag.refusal = refusals[i].reason;
    }
  }
  return flag;
}

/* Looks for the letter, or else for the name. */
static bool find(struct arena *arena, const struct syntax *syntax, char letter, const char *wanted, struct flag *flag) {
  const char *lists[] = {syntax->flags, everywhere, syntax->shared_flags}, *found = NULL;
  size_t matches = 0;
  for (size_t i = 0; i < COUNT_OF(lists) && lists[i]; i++) {
    for (const char *word = lists[i]; *word; word += strcspn(word, " "), word += *word == ' ') {
      const char *name = word[1] == ':' ? word + 2 : word;
      size_t length = strcspn(name, "=? ");
      bool is_prefix = !letter && *wanted && strlen(wanted) <= length && text_after(name, wanted);
      if (letter ? name != word && *word == letter : is_prefix && strlen(wanted) == length) {
        *flag = describe(arena, syntax, name);
        return true;
      }
      matches += is_prefix;
      found = is_prefix ? name : found;
    }
  }
  if (matches == 1) {
    *flag = describe(arena, syntax, found);
  }
  return matches == 1;
}

bool flag_by_name(struct arena *arena, const struct syntax *syntax, const char *name, struct flag *flag) {
  return find(arena, syntax, 0, name, flag);
}

bool flag_by_letter(struct arena *arena, const struct syntax *syntax, char letter, struct flag *flag) {
  return find(arena, syntax, letter, "", flag);
}

bool flag_names_nodes(const char *name) {
  return text_index(WORDS("nodelist", "exclude", "nodes"), name) >= 0;
}

struct strings flags_from_variables(struct arena *arena, const char *program, const struct strings *variables) {
  struct strings words = {0};
  for (size_t i = 0; i < COUNT_OF(variable_flags); i++) {
    const char *value =
        text_equal(variable_flags[i].program, program) ? variables_get(variables, variable_flags[i].variable) : NULL;
    if (value && *value) {
      list_push(arena, &words, text_format(arena, "--%s=%s", variable_flags[i].flag, value));
    }
  }
  return words;
}
