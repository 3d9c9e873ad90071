"""Whether meta-learning explains the rats of Cinotti et al. (2019) better than forgetting alone.

python examples/fit_rats.py DATA.csv

The file joins the four matrices of their repository, frct/FlupenthixolExperiment, with the columns rat, dose,
session, choice and reward. It is not part of this project.
"""

import sys

import neuromod as nm
from neuromod.fitting import model_named

ADDITIONS = "alrp", "reward_rate_alpha", "reward_rate_beta", "schweighofer_doya", "perseveration"

if __name__ == "__main__":
    models = [model_named(name) for name in ("q", "forgetting_q", *(f"forgetting_q+{each}" for each in ADDITIONS))]
    # The control that could refute meta-learning: the same fluctuations, with nothing learned from them.
    fluctuations = model_named("forgetting_q+schweighofer_doya").fixing({"circuit.mu": 0})
    models.append(fluctuations.replace(name="forgetting_q+fluctuations"))
    fits = nm.fit(sys.argv[1], models, subject="rat", session="session", by="dose", folds=2, particles=128)
    print(fits)
    for criterion in "bic", "held_out_nll":
        by_rat = fits.by_model(criterion).dropna().groupby(fits.data.keys["rat"]).sum().rename_axis("run")
        scores = by_rat.rename_axis(columns="model").stack().to_xarray()
        for control in "forgetting_q", "forgetting_q+fluctuations":
            effects = nm.effect(scores, {"model": control})[["difference", "low", "high", "p_holm"]]
            print(f"\n{criterion} for each rat, less that of {control}\n{effects.to_dataframe().round(3)}")
