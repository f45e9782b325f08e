# A network of your own. Add its constructor's arguments as +model.NAME=VALUE.
_target_: ???  # MODULE.CLASS, derived from fisheyerec.models.custom.LensRegressor
size: ${data.size}
