image: shop/web:1.8.0
