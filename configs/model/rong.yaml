# The baseline of Rong et al.
size: ${data.size}
bins: 101
range: [-4.6, -0.9]
hidden: 1024
