#include "model/tables/launchers.hpp"

namespace threadfit {

std::span<const Launcher> launchers() {  // NOLINT(readability-function-size): it is a table
  static const std::vector<Launcher> table{
      // The innermost comes first: srun may start mpirun, and either may start torchrun.
      {.id = "torchrun",
       .command = "torchrun",
       .programs = {"torchrun", "torch.distributed.*"},
       .ranks = {{"LOCAL_RANK", "LOCAL_WORLD_SIZE", "", "RANK", "WORLD_SIZE"}},
       .launch_variables = {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT"},
       .starts_rank_per_gpu = true,
       .default_count = {"OMP_NUM_THREADS", "1"},
       .run_variable = "TORCHELASTIC_RUN_ID"},
      {.id = "deepspeed", .programs = {"deepspeed", "deepspeed.launcher.*"}},
      {.id = "accelerate", .programs = {"accelerate"}},
      {.id = "horovod", .programs = {"horovodrun"}},
      // Open MPI and MPICH's Hydra go by the same command. Hydra binds only when told to, so only Open MPI's jobs are
      // marked as mpirun's, and the advice is in its words.
      {.id = "mpirun",
       .command = "mpirun",
       .programs = {"mpirun*", "mpiexec*", "orterun", "orted", "prterun", "prted", "hydra_pmi_proxy"},
       .job_variables = {"OMPI_COMM_WORLD_LOCAL_SIZE"},
       .ranks = {{"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "", "OMPI_COMM_WORLD_RANK",
                  "OMPI_COMM_WORLD_SIZE"},
                 {"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "", "PMI_RANK", "PMI_SIZE"}},
       .launch_variables = {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"},
       .keeps_whole_mask = true,
       .bound_at_launch = {"OMPI_MCA_orte_bound_at_launch", "1"},
       // How it passes on --bind-to, --map-by, --cpu-set and --rankfile.
       .binding_choices = {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
                           "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile"},
       .command_line = "{unset}{taskset}mpirun {unbind}{set}COMMAND",
       .set_option = "-x",  // other nodes get only the variables that it names
       .place_compact = "mpirun --map-by slot:PE={threads} --bind-to core",
       .place_scatter = "mpirun --map-by numa:PE={threads} --bind-to core",
       .binds_by_default = true,
       .unbind_advice = "give mpirun --bind-to none, or --map-by slot:PE={cores} to keep each rank on cores of its own",
       // Open MPI 5 renamed it.
       .unbind_variables = {{"OMPI_MCA_hwloc_base_binding_policy", "none"},
                            {"PRTE_MCA_hwloc_default_binding_policy", "none"}},
       .unbind_option = "--bind-to none"},

      // Slurm is the first scheduler, since its qsub and bsub wrappers set the others' variables too.
      {.id = "slurm",
       .name = "Slurm",
       .command = "srun",
       .starts = Starts::batch_jobs,
       .programs = {"srun"},
       .wrappers = {"slurmstepd*"},
       .step_cgroups = {"*slurm*"},
       .job_variables = {"SLURM_JOB_ID"},
       .id_variable = "SLURM_JOB_ID",
       .step_variable = "SLURM_STEP_ID",
       .account_variable = "SLURM_JOB_ACCOUNT",
       .array_variable = "SLURM_ARRAY_JOB_ID",
       .task_variable = "SLURM_ARRAY_TASK_ID",
       .cpus_variable = "SLURM_CPUS_ON_NODE",
       // A batch script has no step variables, and so is no rank.
       .ranks = {{"SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", "SLURM_NODEID", "SLURM_PROCID", "SLURM_NTASKS"}},
       .launch_variables = {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"},
       .node_variable = "SLURMD_NODENAME",
       .syntax = Syntax::batch_script,
       .where_to_export = "in the batch script, before srun or the command",
       .place_compact = "srun --hint=nomultithread --distribution=block:block",
       .place_scatter = "srun --hint=nomultithread --distribution=block:fcyclic",
       .unbind_advice = "pass --cpus-per-task={cores} to srun, or --cpu-bind=none",
       .cpus_request = "#SBATCH --cpus-per-task={cpus}",
       .exclude_request = "#SBATCH --exclude={node}"},
      {.id = "pbs",
       .name = "PBS",
       .starts = Starts::batch_jobs,
       .cgroups = {"*/pbs_jobs.service/job*/*", "*/pbspro.service/jobid/*", "/pbspro/*", "/torque/*"},
       .job_variables = {"PBS_JOBID"},
       .id_variable = "PBS_JOBID",  // which holds the index in an array too
       .account_variable = "PBS_ACCOUNT",
       .syntax = Syntax::batch_script,
       .where_to_export = "in the script that you give to qsub, after its #PBS lines",
       .cpus_request = "#PBS -l select=1:ncpus={cpus}, or with Torque #PBS -l nodes=1:ppn={cpus}"},
      {.id = "lsf",
       .name = "LSF",
       .starts = Starts::batch_jobs,
       .cgroups = {"*/lsf/*/job.*"},
       .job_variables = {"LSB_JOBID"},
       .id_variable = "LSB_JOBID",
       .account_variable = "LSB_PROJECT_NAME",
       .task_variable = "LSB_JOBINDEX",
       .syntax = Syntax::batch_script,
       .where_to_export = "in the script that you give to bsub, after its #BSUB lines",
       .cpus_request = R"(#BSUB -n {cpus} -R "span[hosts=1]")",
       .exclude_request = R"(#BSUB -R "select[hname!='{node}']")"},
      {.id = "gridengine",
       .name = "Grid Engine",
       .starts = Starts::batch_jobs,
       .cgroups = {"/UGE/*"},
       // JOB_ID is too common a name to mark a job. SGE_TASK_ID is set outside array jobs too.
       .job_variables = {"SGE_TASK_ID", "NSLOTS"},
       .id_variable = "JOB_ID",
       .cpus_variable = "NSLOTS",
       .syntax = Syntax::batch_script,
       .where_to_export = "in the script that you give to qsub, after its #$ lines",
       .cpus_request = "#$ -pe smp {cpus}, or another parallel environment from qconf -spl"},
      {.id = "htcondor",
       .name = "HTCondor",
       .starts = Starts::batch_jobs,
       .cgroups = {"*/htcondor/*slot*"},
       .job_variables = {"_CONDOR_SLOT"},
       .syntax = Syntax::batch_script,
       .where_to_export = "in a script that the condor_submit file names as its executable",
       .cpus_request = "request_cpus = {cpus}"},

      // These are asked only about a cgroup path that holds a container's id.
      {.id = "kubernetes",
       .starts = Starts::pods,
       .cgroups = {"*kubepods*"},
       .parent_cgroups = {"pod*-*-*-*-*"},  // seen from another pod's cgroup namespace, a path starts below kubepods
       .syntax = Syntax::pod_spec,
       .cpus_request = "resources.limits.cpu: {cpus}"},
      {.id = "docker",
       .starts = Starts::containers,
       .cgroups = {"*"},
       // A variable that the image sets can only be removed inside the container.
       .command_line = "docker run {set}IMAGE {unset}{taskset}COMMAND",
       .set_option = "-e",
       .cpus_request = "docker update --cpus {cpus} {owner}"},

      {.id = "systemd",
       .command = "systemd",
       .starts = Starts::services,
       .pid_variable = "SYSTEMD_EXEC_PID",
       .syntax = Syntax::unit_file,
       .cpus_request = "CPUQuota={percent}% in {owner}"},
      {.id = "shell", .starts = Starts::commands},
  };
  return table;
}

}  // namespace threadfit
