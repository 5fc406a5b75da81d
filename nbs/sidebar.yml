website:
  sidebar:
    contents:
      - text: Overview
        href: index.ipynb
      - section: "Primers"
        contents:
          - primers/variational.ipynb
          - primers/spike_and_slab.ipynb
          - primers/polya_gamma.ipynb
          - primers/markov_fields.ipynb
          - primers/dirichlet_process.ipynb
      - section: "Sparse factors (GBFA)"
        contents:
          - gbfa/census.ipynb
          - gbfa/auto_likelihood.ipynb
          - gbfa/size_factors.ipynb
      - section: "Functional systems"
        contents:
          - systems/basis.ipynb
          - systems/design.ipynb
          - systems/whitening.ipynb
          - systems/statistics.ipynb
          - systems/recording.ipynb
          - systems/state.ipynb
          - systems/tables.ipynb
          - systems/sticks.ipynb
          - systems/concentration.ipynb
          - systems/profiles.ipynb
          - systems/amplitude.ipynb
          - systems/noise.ipynb
          - systems/nuisance.ipynb
          - systems/response.ipynb
          - systems/activations.ipynb
          - systems/memberships.ipynb
          - systems/free_energy.ipynb
          - systems/start.ipynb
          - systems/joint.ipynb
          - systems/silent.ipynb
          - systems/lattice.ipynb
          - systems/merge.ipynb
          - systems/steps.ipynb
          - systems/loop.ipynb
          - systems/consistency.ipynb
      - section: "Reading and writing"
        contents:
          - io/delimited.ipynb
          - io/tables.ipynb
          - io/views.ipynb
          - io/annotated.ipynb
          - io/covariates.ipynb
          - io/gene_sets.ipynb
          - io/graphs.ipynb
          - datasets.ipynb
      - section: "Pictures and reports"
        contents:
          - show/style.ipynb
      - section: "Core"
        contents:
          - api.ipynb
          - core/kernel.ipynb
          - core/scalar.ipynb
          - core/blocks.ipynb
          - core/progress.ipynb
          - core/limits.ipynb
          - core/files.ipynb
          - core/encoding.ipynb
          - core/saving.ipynb
