# From this folder: databricks bundle deploy --target serverless --var catalog=main
bundle:
  name: upturn

sync:
  paths:
    - .
    - ../../conf
    - ../../notebooks

artifacts:
  upturn:
    type: whl
    path: .
    build: bash ../cluster_wheel.sh dist

variables:
  catalog:
    description: A Unity Catalog catalog that exists already.
  schema:
    description: The schema for the tables. It and the Volume must exist already.
  volume:
    description: Holds incoming/ (your files), and what the jobs write.
    default: /Volumes/${var.catalog}/${var.schema}/files
  conf:
    default: ${workspace.file_path}/conf/databricks.yaml
  runtime:
    description: An ML runtime for CPUs, with Spark 4.
    default: 18.x-cpu-ml-scala2.13
  gpu_runtime:
    default: 18.x-gpu-ml-scala2.13
  cpu_node:
    default: m6gd.2xlarge
  gpu_node:
    description: One GPU and at least 4 cores.
    default: g5.2xlarge
  training_node:
    description: One machine. DialoGPT-large needs 40 GB on each GPU.
    default: g6e.2xlarge
  llm_model:
    description: With `none`, expand and rank are skipped, and nothing is spent on an LLM.
    default: none
  llm_price:
    description: US dollars for a million input and output tokens, such as "[0.75, 4.5]".
    default: unset
  api_key:
    description: A reference to the secret that holds the LLM's key.
    default: "{{secrets/upturn/openai-api-key}}"

targets:
  serverless:
    variables:
      schema: upturn
    resources:
      jobs:
        nightly:
          name: upturn nightly, serverless
          max_concurrent_runs: 1
          queue:
            enabled: true
          schedule:
            quartz_cron_expression: 0 0 3 * * ?
            timezone_id: UTC
          environments:
            - environment_key: upturn
              spec:
                environment_version: "4"
                dependencies:
                  - dist/*.whl
          tasks:
            - &serverless_task
              task_key: run
              environment_key: upturn
              # Each try has a cost cap of its own, and serverless compute would otherwise try again by itself.
              max_retries: 0
              disable_auto_optimization: true
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters:
                  - run
                  - ${var.volume}/incoming
                  - --schema=${var.catalog}.${var.schema}
                  - --conf=${var.conf}
                  - --set=scratch=${var.volume}/scratch
                  - --set=llm.journal=${var.volume}/llm_journal
                  - --set=report=${var.volume}/report.html
            - <<: *serverless_task
              task_key: maintenance
              depends_on: [{task_key: run}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters: [vacuum, "--schema=${var.catalog}.${var.schema}", "--set=scratch=${var.volume}/scratch"]

  dev:
    default: true
    mode: development
    variables:
      schema: upturn_dev
    resources: &on_clusters
      jobs:
        nightly:
          name: upturn nightly
          max_concurrent_runs: 1
          queue:
            enabled: true
          schedule:
            quartz_cron_expression: 0 0 3 * * ?
            timezone_id: UTC
          job_clusters:
            - job_cluster_key: cpu
              new_cluster: &cpu_cluster
                spark_version: ${var.runtime}
                node_type_id: ${var.cpu_node}
                num_workers: 2
                data_security_mode: SINGLE_USER
            - job_cluster_key: gpu
              new_cluster:
                spark_version: ${var.gpu_runtime}
                node_type_id: ${var.gpu_node}
                num_workers: 1
                data_security_mode: SINGLE_USER
                runtime_engine: STANDARD
                spark_conf:
                  spark.task.resource.gpu.amount: "0.25"
            # Only this cluster sees the key, and it starts only if an LLM is named.
            - job_cluster_key: llm
              new_cluster:
                <<: *cpu_cluster
                num_workers: 1
                spark_env_vars:
                  OPENAI_API_KEY: ${var.api_key}
          tasks:
            - &task
              task_key: ingest
              job_cluster_key: cpu
              max_retries: 2
              min_retry_interval_millis: 120000
              libraries:
                - whl: dist/*.whl
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters: [ingest, "${var.volume}/incoming", "--schema=${var.catalog}.${var.schema}", "--conf=${var.conf}"]
            - <<: *task
              task_key: label
              job_cluster_key: gpu
              depends_on: [{task_key: ingest}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters: [label, "--schema=${var.catalog}.${var.schema}", "--conf=${var.conf}"]
            - <<: *task
              task_key: transitions
              depends_on: [{task_key: label}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters: [transitions, "--schema=${var.catalog}.${var.schema}", "--conf=${var.conf}"]
            - task_key: llm_is_named
              depends_on: [{task_key: transitions}]
              condition_task:
                op: NOT_EQUAL
                left: ${var.llm_model}
                right: none
            - <<: *task
              task_key: expand
              job_cluster_key: llm
              # Each try has a cap of its own, so a retry here could spend more than was asked for.
              max_retries: 0
              depends_on: [{task_key: llm_is_named, outcome: "true"}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters:
                  - expand
                  - --schema=${var.catalog}.${var.schema}
                  - --conf=${var.conf}
                  - --set=llm.model=${var.llm_model}
                  - --set=llm.prices.${var.llm_model}=${var.llm_price}
                  - --set=llm.journal=${var.volume}/llm_journal
            - <<: *task
              task_key: rank
              job_cluster_key: llm
              max_retries: 0
              depends_on: [{task_key: expand}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters:
                  - rank
                  - --schema=${var.catalog}.${var.schema}
                  - --conf=${var.conf}
                  - --set=llm.model=${var.llm_model}
                  - --set=llm.prices.${var.llm_model}=${var.llm_price}
                  - --set=llm.journal=${var.volume}/llm_journal
            - <<: *task
              task_key: report
              depends_on: [{task_key: transitions}, {task_key: rank}]
              run_if: NONE_FAILED
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters: [report, "--output=${var.volume}/report.html", "--schema=${var.catalog}.${var.schema}"]
            - <<: *task
              task_key: maintenance
              depends_on: [{task_key: report}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters: [vacuum, "--schema=${var.catalog}.${var.schema}"]

        training:
          name: upturn training
          max_concurrent_runs: 1
          job_clusters:
            - job_cluster_key: cpu
              new_cluster: *cpu_cluster
            # A cluster of its own: torchrun takes whole GPUs, where labelling shares each among tasks.
            - job_cluster_key: gpu
              new_cluster:
                spark_version: ${var.gpu_runtime}
                node_type_id: ${var.training_node}
                num_workers: 0
                data_security_mode: SINGLE_USER
                runtime_engine: STANDARD
                spark_conf:
                  spark.databricks.cluster.profile: singleNode
                  spark.master: local[*]
                custom_tags:
                  ResourceClass: SingleNode
          tasks:
            - <<: *task
              task_key: export
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters: [export, "${var.volume}/export", "--schema=${var.catalog}.${var.schema}", "--conf=${var.conf}"]
            - <<: *task
              task_key: train
              job_cluster_key: gpu
              depends_on: [{task_key: export}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters:
                  - train-chatbot
                  - ${var.volume}/export
                  - --processes=gpu
                  - --output=/local_disk0/upturn/forward
                  - --publish=${var.volume}/models/{{job.run_id}}/forward
                  - --conf=${var.conf}
            - <<: *task
              task_key: train_reverse
              job_cluster_key: gpu
              depends_on: [{task_key: train}]
              python_wheel_task:
                package_name: upturn
                entry_point: upturn
                parameters:
                  - train-chatbot
                  - ${var.volume}/export
                  - --reverse
                  - --processes=gpu
                  - --output=/local_disk0/upturn/reverse
                  - --publish=${var.volume}/models/{{job.run_id}}/reverse
                  - --conf=${var.conf}

  prod:
    mode: production
    workspace:
      root_path: /Workspace/Users/${workspace.current_user.userName}/.bundle/${bundle.name}/${bundle.target}
    variables:
      schema: upturn
    resources: *on_clusters
