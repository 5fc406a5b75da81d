website:
  sidebar:
    contents:
      - text: Overview
        href: index.ipynb
      - section: "Tutorials"
        contents:
          - guide/digits.ipynb
          - guide/cll.ipynb
          - guide/blood_cells.ipynb
          - guide/infant_gut.ipynb
          - guide/localizer.ipynb
      - section: "Primers"
        contents:
          - primers/variational.ipynb
          - primers/factor_analysis.ipynb
          - primers/spike_and_slab.ipynb
          - primers/polya_gamma.ipynb
          - primers/markov_fields.ipynb
          - primers/gaussian_processes.ipynb
          - primers/fmri.ipynb
          - primers/dirichlet_process.ipynb
      - section: "GBFA: the published algorithm"
        contents:
          - gbfa/index.ipynb
          - gbfa/model.ipynb
          - gbfa/toy.ipynb
          - section: "Likelihoods"
            contents:
              - gbfa/sites.ipynb
              - gbfa/likelihoods/gaussian.ipynb
              - gbfa/likelihoods/polya_gamma.ipynb
              - gbfa/likelihoods/poisson.ipynb
              - gbfa/engine/quadratic.ipynb
          - section: "Factors"
            contents:
              - gbfa/factors/posterior.ipynb
              - core/line_search.ipynb
              - gbfa/factors/natural_gradient.ipynb
          - section: "Loadings"
            contents:
              - gbfa/loadings/regression.ipynb
              - gbfa/loadings/lasso.ipynb
              - gbfa/loadings/indicators.ipynb
              - gbfa/loadings/proximal.ipynb
          - section: "The whole"
            contents:
              - gbfa/factors/components.ipynb
              - gbfa/engine/start.ipynb
              - gbfa/engine/objective.ipynb
              - gbfa/by_hand.ipynb
              - gbfa/published_loop.ipynb
      - section: "GBFA: the default method"
        contents:
          - section: "Loadings"
            contents:
              - gbfa/loadings/slab.ipynb
              - gbfa/loadings/posterior.ipynb
              - gbfa/loadings/field.ipynb
              - gbfa/loadings/inclusion.ipynb
              - gbfa/loadings/islands.ipynb
              - gbfa/loadings/discoveries.ipynb
          - section: "Likelihoods"
            contents:
              - gbfa/likelihoods/curvature.ipynb
              - gbfa/likelihoods/dispersion.ipynb
              - gbfa/inputs/scale.ipynb
              - gbfa/inputs/auto_scale.ipynb
              - gbfa/engine/tempering.ipynb
          - section: "Factors"
            contents:
              - gbfa/factors/prior.ipynb
              - gbfa/factors/reparameterisation.ipynb
              - gbfa/factors/rotation.ipynb
              - gbfa/factors/pruning.ipynb
              - gbfa/factors/merging.ipynb
          - section: "Real data"
            contents:
              - gbfa/engine/screening.ipynb
              - gbfa/likelihoods/sample_noise.ipynb
              - gbfa/likelihoods/outliers.ipynb
              - gbfa/likelihoods/detection.ipynb
              - gbfa/likelihoods/censored.ipynb
              - gbfa/factors/levels.ipynb
              - gbfa/factors/residual.ipynb
              - gbfa/factors/recurrence.ipynb
              - gbfa/factors/replicates.ipynb
              - gbfa/factors/proposals.ipynb
              - gbfa/likelihoods/depth.ipynb
          - section: "The whole"
            contents:
              - gbfa/loop.ipynb
              - gbfa/assembled.ipynb
              - gbfa/judge.ipynb
              - gbfa/engine/predict.ipynb
          - section: "Many cells"
            contents:
              - gbfa/many_cells.ipynb
              - gbfa/engine/sketch.ipynb
              - gbfa/engine/subsample.ipynb
              - gbfa/engine/pools.ipynb
              - gbfa/engine/unpooling.ipynb
          - section: "Groups, time and space"
            contents:
              - gbfa/related_samples.ipynb
              - gbfa/factors/messages.ipynb
              - gbfa/factors/activity.ipynb
              - gbfa/factors/bumps.ipynb
              - gbfa/factors/curves.ipynb
              - gbfa/factors/smoothness.ipynb
              - gbfa/engine/sample_prior.ipynb
              - gbfa/factors/unmixing.ipynb
              - gbfa/engine/smooth_growth.ipynb
              - gbfa/factors/alignment.ipynb
              - gbfa/engine/calibration.ipynb
              - gbfa/engine/placed.ipynb
              - gbfa/engine/new_batches.ipynb
          - section: "Analysis"
            contents:
              - gbfa/analysis/cluster.ipynb
              - gbfa/analysis/select.ipynb
              - gbfa/analysis/enrichment.ipynb
              - gbfa/analysis/associate.ipynb
      - section: "Systems: the published algorithm"
        contents:
          - systems/index.ipynb
          - systems/model.ipynb
          - systems/toy.ipynb
          - section: "The signal"
            contents:
              - systems/signal/basis.ipynb
              - systems/signal/design.ipynb
              - systems/signal/statistics.ipynb
              - systems/signal/tiny.ipynb
          - section: "A voxel"
            contents:
              - systems/voxel/amplitude.ipynb
              - systems/voxel/noise.ipynb
              - systems/voxel/nuisance.ipynb
              - systems/voxel/response.ipynb
          - section: "The hierarchy"
            contents:
              - systems/hierarchy/profiles.ipynb
              - systems/hierarchy/tables.ipynb
              - systems/hierarchy/sticks.ipynb
              - systems/hierarchy/concentration.ipynb
              - systems/voxel/activations.ipynb
              - systems/hierarchy/memberships.ipynb
          - section: "The whole"
            contents:
              - systems/engine/free_energy.ipynb
              - systems/engine/start.ipynb
              - systems/by_hand.ipynb
              - systems/published_loop.ipynb
      - section: "Systems: the default method"
        contents:
          - section: "A voxel"
            contents:
              - systems/voxel/levels.ipynb
              - systems/voxel/joint.ipynb
              - systems/voxel/silent.ipynb
          - section: "Space and the hierarchy"
            contents:
              - systems/spatial/neighbourhood.ipynb
              - systems/hierarchy/merge.ipynb
              - systems/voxel/graded.ipynb
          - section: "The signal"
            contents:
              - systems/signal/whitening.ipynb
              - systems/signal/outliers.ipynb
              - systems/signal/scaling.ipynb
              - systems/signal/estimable.ipynb
              - systems/signal/timing.ipynb
              - systems/signal/repeats.ipynb
              - systems/voxel/offset.ipynb
          - section: "Held-out data"
            contents:
              - systems/signal/halves.ipynb
              - systems/signal/networks.ipynb
              - systems/spatial/screen.ipynb
              - systems/hierarchy/recurrence.ipynb
              - systems/hierarchy/distinct.ipynb
          - section: "The whole"
            contents:
              - systems/loop.ipynb
              - systems/assembled.ipynb
              - systems/judge.ipynb
          - section: "Analysis"
            contents:
              - systems/analysis/consistency.ipynb
              - systems/analysis/contrast.ipynb
      - section: "Using the package"
        contents:
          - guide/omics_data.ipynb
          - guide/omics_files.ipynb
          - guide/places.ipynb
          - guide/fmri_data.ipynb
          - guide/command_line.ipynb
          - guide/saving.ipynb
          - guide/clusters.ipynb
          - guide/from_mofa.ipynb
          - guide/from_nilearn.ipynb
          - guide/benchmarks.ipynb
          - guide/departures.ipynb
          - guide/contributing.ipynb
          - guide/reference.qmd
      - section: "Teaching"
        contents:
          - guide/lectures.ipynb
          - guide/glossary.ipynb
          - guide/bibliography.ipynb
          - section: "Problems"
            contents:
              - problems/a1.ipynb
              - problems/a2.ipynb
              - problems/a3.ipynb
              - problems/a4.ipynb
              - problems/a5.ipynb
              - problems/a6.ipynb
              - problems/b1.ipynb
              - problems/b2.ipynb
              - problems/b3.ipynb
              - problems/b4.ipynb
              - problems/b5.ipynb
              - problems/b6.ipynb
          - auto: solutions # by folder, so that a build may leave them out
      - section: "Appendix: the plumbing"
        contents:
          - section: "GBFA's inputs"
            contents:
              - gbfa/inputs/options.ipynb
              - gbfa/inputs/column_statistics.ipynb
              - gbfa/inputs/codes.ipynb
              - gbfa/inputs/fillers.ipynb
              - gbfa/inputs/auto_likelihood.ipynb
              - gbfa/inputs/size_factors.ipynb
              - gbfa/inputs/same_scale.ipynb
              - gbfa/inputs/reading.ipynb
              - gbfa/inputs/study.ipynb
              - gbfa/inputs/places.ipynb
          - section: "GBFA's engine"
            contents:
              - gbfa/tuning.ipynb
              - gbfa/likelihoods/base.ipynb
              - gbfa/likelihoods/binomial.ipynb
              - gbfa/likelihoods/negative_binomial.ipynb
              - gbfa/loadings/laplace_prior.ipynb
              - gbfa/loadings/switches.ipynb
              - gbfa/loadings/slab_prior.ipynb
              - gbfa/engine/data.ipynb
              - gbfa/engine/null_model.ipynb
              - gbfa/likelihoods/catalogue.ipynb
              - gbfa/engine/sample_pass.ipynb
              - gbfa/engine/state.ipynb
              - gbfa/engine/published.ipynb
              - gbfa/engine/variational.ipynb
              - gbfa/engine/residuals.ipynb
              - gbfa/engine/growth.ipynb
              - gbfa/engine/abridged.ipynb
              - gbfa/engine/explained.ipynb
              - gbfa/simulate.ipynb
              - gbfa/analysis/results.ipynb
              - gbfa/analysis/places.ipynb
              - gbfa/analysis/mofa.ipynb
              - gbfa/estimator.ipynb
              - gbfa/schema.ipynb
          - section: "Systems' inputs"
            contents:
              - systems/inputs/subjects.ipynb
              - systems/inputs/bids.ipynb
              - systems/inputs/prepared.ipynb
          - section: "Systems' engine"
            contents:
              - systems/tuning.ipynb
              - systems/signal/recording.ipynb
              - systems/engine/state.ipynb
              - systems/engine/steps.ipynb
              - systems/engine/results.ipynb
              - systems/estimator.ipynb
              - systems/schema.ipynb
              - systems/simulate.ipynb
          - section: "Reading and writing"
            contents:
              - io/delimited.ipynb
              - io/decimals.ipynb
              - io/sheets.ipynb
              - io/sample_columns.ipynb
              - io/cell_ranger.ipynb
              - io/tables.ipynb
              - io/views.ipynb
              - io/annotated.ipynb
              - io/covariates.ipynb
              - io/gene_sets.ipynb
              - io/graphs.ipynb
              - io/mofa.ipynb
              - io/events.ipynb
              - io/confounds.ipynb
              - io/sidecars.ipynb
              - io/loading.ipynb
              - io/surfaces.ipynb
              - io/images.ipynb
              - io/maps.ipynb
              - datasets.ipynb
          - section: "Pictures and reports"
            contents:
              - show/style.ipynb
              - show/words.ipynb
              - show/chart.ipynb
              - show/axes.ipynb
              - show/picture.ipynb
              - show/presentable.ipynb
              - show/html.ipynb
              - show/svg.ipynb
              - show/tables.ipynb
              - show/script.ipynb
              - show/page.ipynb
              - gbfa/analysis/charts.ipynb
              - gbfa/analysis/features.ipynb
              - gbfa/analysis/network.ipynb
              - gbfa/analysis/plots.ipynb
              - gbfa/analysis/findings.ipynb
              - gbfa/analysis/report.ipynb
              - gbfa/analysis/new_samples.ipynb
              - systems/analysis/categories.ipynb
              - systems/analysis/summary.ipynb
              - systems/analysis/charts.ipynb
              - systems/analysis/slices.ipynb
              - systems/analysis/surfaces.ipynb
              - systems/analysis/maps.ipynb
              - systems/analysis/peaks.ipynb
              - systems/analysis/plots.ipynb
              - systems/analysis/findings.ipynb
              - systems/analysis/methods.ipynb
              - systems/analysis/report.ipynb
              - show/slider.ipynb
              - show/check.ipynb
          - section: "The command line"
            contents:
              - cli/main.ipynb
              - cli/options.ipynb
              - cli/console.ipynb
              - cli/results.ipynb
              - cli/folder.ipynb
              - cli/tables.ipynb
              - cli/gbfa.ipynb
              - cli/systems.ipynb
              - cli/apply.ipynb
              - cli/demo.ipynb
          - section: "Core"
            contents:
              - api.ipynb
              - core/kernel.ipynb
              - core/scalar.ipynb
              - core/symmetric.ipynb
              - core/banded.ipynb
              - core/blocks.ipynb
              - core/cluster.ipynb
              - core/progress.ipynb
              - core/limits.ipynb
              - core/files.ipynb
              - core/datasets.ipynb
              - core/saving.ipynb
              - core/encoding.ipynb
